-- Deletes a lock whoever holds it, but never other data.
-- KEYS: lock.  ARGV: channel.
-- DONE, or REFUSED if it was free.

width.force = 1
function operation.force(lock, _, channel)
  local status, value = operation.inspect(lock)
  if status == DONE then
    call('DEL', lock)
    wake(channel)
  end
  return status, value
end
