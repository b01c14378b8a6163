-- The start of the lock script, which is this file, then one file for each operation, then batch.lua.
--
-- An operation is called with its lock key, its fencing counter's key (or nil), and as many ARGV
-- entries as its width says. It returns a status and a value, and checks before it writes.

local DONE, REFUSED, FOREIGN, FAILED = 0, 1, 2, 3
local FREE = -2 -- The PTTL of a key that does not exist.

local operation, width = {}, {}
local call = redis.call

-- Says what an existing key holds, unless that is a lock.
local function foreign_data(lock)
  local kind = call('TYPE', lock).ok
  if kind ~= 'hash' then
    return kind
  end
  if call('HLEN', lock) ~= 1 then
    local mode = call('HGET', lock, 'mode')
    return (mode == 'read' or mode == 'write') and 'read-write lock' or kind
  end
  local entry = call('HGETALL', lock)
  if not (entry[1]:find('^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$') and entry[2]:find('^%d+$')) then
    return kind
  end
end

-- Runs HEXISTS or HDEL, and says whether the field was there. A key of another type has no fields.
local function on_field(command, lock, field)
  local reply = redis.pcall(command, lock, field)
  if type(reply) == 'table' and not reply.err:find('WRONGTYPE', 1, true) then
    error(reply)
  end
  return reply == 1
end

-- Draws a token, or returns nil if the key holds something else. The token is text, because Lua's
-- numbers cannot hold every 64-bit integer.
local function next_token(counter)
  local kind = call('TYPE', counter).ok
  if kind ~= 'none' then
    local last = kind == 'string' and call('GET', counter)
    if not (last and #last < 20 and (last == '0' or last:find('^[1-9]%d*$'))) then
      return nil
    end
  end
  call('INCR', counter)
  return call('GET', counter)
end

-- Gives the lock to a field, with a count of one.
local function grant(lock, counter, field, ttl)
  local token = 0
  if counter then
    token = next_token(counter)
    if not token then
      return FOREIGN, 'counter'
    end
  end
  call('HSET', lock, field, '1')
  call('PEXPIRE', lock, ttl)
  return DONE, token
end

-- Answers a grant that runs a second time.
local function granted_before(counter)
  return DONE, counter and call('GET', counter) or 0
end

-- Wakes the waiters and returns how many clients listen. A user who may not publish can still unlock.
local function wake(channel)
  local listeners = redis.pcall('PUBLISH', channel, '0')
  return type(listeners) == 'number' and listeners or 0
end
