-- Ends a hold, whatever its count. The hash goes with its only field.
-- KEYS: lock.  ARGV: field, channel.
-- Returns the number of listeners, or is refused if the hold is gone.

local function release(lock, _, field, channel)
  if not on_field('HDEL', lock, field) then
    return { 'refused', 0 }
  end
  return publish(channel, '0')
end
