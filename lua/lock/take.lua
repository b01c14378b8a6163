-- Takes a free lock.
-- KEYS: lock, counter if fenced.  ARGV: field, ttl.
-- Returns the token or 0, or is refused with the holder's PTTL.

local function take(lock, counter, field, ttl)
  local left = call('PTTL', lock)
  if left == -2 then
    local token = not counter and 0 or next_token(counter)
    if not token then
      return { 'foreign', 'counter' }
    end
    call('HSET', lock, field, '1')
    call('PEXPIRE', lock, ttl)
    return token
  end
  if on_field('HEXISTS', lock, field) then
    -- This command has run before.
    rewrite_ttl(lock, ttl)
    return counter and call('GET', counter) or 0
  end
  return foreign_data(lock) or { 'refused', left }
end
