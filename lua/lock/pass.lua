-- Moves the lock from one field to another, which gets a ttl of its own.
-- KEYS: lock, counter if fenced.  ARGV: from, to, ttl, channel or '' to wake nobody.
-- Returns the token or 0, or is refused if the hold is gone.

local function pass(lock, counter, from, to, ttl, channel)
  local token = 0
  if counter and on_field('HEXISTS', lock, from) then
    token = next_token(counter)
    if not token then
      return { 'foreign', 'counter' }
    end
  end
  if on_field('HDEL', lock, from) then
    call('HSET', lock, to, '1')
    call('PEXPIRE', lock, ttl)
    if channel ~= '' then
      try('PUBLISH', channel, '0')
    end
    return token
  end
  if on_field('HEXISTS', lock, to) then
    -- This command has run before.
    return counter and call('GET', counter) or 0
  end
  return { 'refused', 0 }
end
