-- Confirms a hold, makes it last at least ttl, and stores its re-entry count unless that is 0.
-- KEYS: lock, counter if it needs a token.  ARGV: field, ttl, count.
-- Returns the token or 0, or is refused if the hold is gone.

local function renew(lock, counter, field, ttl, count)
  if not on_field('HEXISTS', lock, field) then
    return { 'refused', 0 }
  end
  local token = not counter and 0 or next_token(counter)
  if not token then
    return { 'foreign', 'counter' }
  end
  if ttl ~= '0' then
    local left = call('PTTL', lock)
    call('PEXPIRE', lock, left < tonumber(ttl) and ttl or whole(left))
  end
  if count ~= '0' then
    ignore_memory_limit(lock)
    call('HSET', lock, field, count)
  end
  return token
end
