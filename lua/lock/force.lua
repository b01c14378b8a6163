-- Deletes a lock whoever holds it, but never other data.
-- KEYS: lock.  ARGV: channel.
-- Returns the PTTL that it had, or is refused if it was free.

local function force(lock, _, channel)
  local found = inspect(lock)
  if type(found) == 'number' then
    call('DEL', lock)
    publish(channel, '0')
  end
  return found
end
