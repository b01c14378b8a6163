-- Ends a hold, whatever its count. The hash goes with its only field.
-- KEYS: lock.  ARGV: field, channel.
-- DONE with the number of listeners, or REFUSED if the hold is gone.

width.release = 2
function operation.release(lock, _, field, channel)
  if not on_field('HDEL', lock, field) then
    return REFUSED, 0
  end
  return DONE, wake(channel)
end
