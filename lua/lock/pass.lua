-- Moves the lock from one field to another, which gets a ttl of its own.
-- KEYS: lock, counter if fenced.  ARGV: from, to, ttl, channel.
-- DONE with the token, or REFUSED if the hold is gone.

width.pass = 4
function operation.pass(lock, counter, from, to, ttl, channel)
  if not on_field('HEXISTS', lock, from) then
    if on_field('HEXISTS', lock, to) then
      return granted_before(counter)
    end
    return REFUSED, 0
  end
  local left = call('PTTL', lock)
  local status, value = grant(lock, counter, to, ttl)
  if status == DONE then
    call('HDEL', lock, from)
    -- Waiters sleep until the expiry that they saw.
    if left > tonumber(ttl) then
      wake(channel)
    end
  end
  return status, value
end
