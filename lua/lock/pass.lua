-- Moves the lock from one field to another, which gets a ttl of its own.
-- KEYS: lock, counter if fenced.  ARGV: from, to, ttl, channel or '' to wake nobody.
-- Returns the token or 0, or is refused if the hold is gone.

local function pass(lock, counter, from, to, ttl, channel)
  if on_field('HEXISTS', lock, from) then
    ignore_memory_limit(lock)
    local token = not counter and 0 or next_token(counter)
    if not token then
      return { 'foreign', 'counter' }
    end
    -- The hash is never empty, since a node that is giving its slot away cannot create a key.
    call('HSET', lock, to, '1')
    call('HDEL', lock, from)
    call('PEXPIRE', lock, ttl)
    if channel ~= '' then
      publish(channel, '0')
    end
    return token
  end
  if on_field('HEXISTS', lock, to) then
    -- This command has run before.
    rewrite_ttl(lock, ttl)
    return counter and call('GET', counter) or 0
  end
  return { 'refused', 0 }
end
