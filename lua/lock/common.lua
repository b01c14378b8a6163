-- What the operations on a lock's hash share. Every script has this file. That of the ordinary lock is a
-- file of `publish`, quick.lua, this file, one file for each operation, and batch.lua.
--
-- An operation is called with its lock key, its fencing counter's key (or nil), and its ARGV entries.
-- It checks before it writes. If it was done it returns a number, as text where that is a token.
-- Otherwise it returns {'refused', number}, or {'foreign', what the key holds}.
--
-- WAIT covers only what its own connection wrote. So an operation that grants or renews always writes, also when it
-- has run before. That write is PEXPIRE where it can be: a full server accepts it, and then all the script's others.
--
-- All this runs anew at each call, so it builds no tables.

local call, try = redis.call, redis.pcall

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end

-- Says what an existing key holds, unless that is a lock.
local function foreign_data(lock)
  local kind = call('TYPE', lock).ok
  if kind ~= 'hash' then
    return { 'foreign', kind }
  end
  if call('HLEN', lock) ~= 1 then
    local mode = call('HGET', lock, 'mode')
    return { 'foreign', (mode == 'read' or mode == 'write') and 'read-write lock' or kind }
  end
  local entry = call('HGETALL', lock)
  if not (entry[1]:find('^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$') and entry[2]:find('^%d+$')) then
    return { 'foreign', kind }
  end
end

-- Runs HEXISTS or HDEL, and says whether the field was there. A key of another type has no fields.
local function on_field(command, lock, field)
  local reply = try(command, lock, field)
  if reply ~= 1 and reply ~= 0 and not reply.err:find('WRONGTYPE', 1, true) then
    error(reply)
  end
  return reply == 1
end

-- Lets the rest of the script write on a full server, as any command does that can only free memory.
local function ignore_memory_limit(hash)
  call('HDEL', hash, '')
end

-- Writes a key's TTL as it is, or `ttl` if it has none.
local function rewrite_ttl(key, ttl)
  local left = call('PTTL', key)
  call('PEXPIRE', key, left > 0 and whole(left) or ttl)
end

-- The server's clock in microseconds, which Lua's numbers hold exactly until the year 2255.
local function microseconds()
  local time = try('TIME')
  if time.err then
    -- Some versions do not say which command they refused.
    error({ err = 'NOPERM this needs the command TIME, whose ACL permission is +time: ' .. time.err })
  end
  return time[1] * 1000000 + time[2]
end

-- Draws a token, or returns nil if the key holds something else. It is the higher of the counter plus one and the
-- clock, so it rises even if the server has lost the counter. It is text, because Lua's numbers cannot hold every
-- 64-bit integer.
local function next_token(counter)
  local kind, last = call('TYPE', counter).ok, '0'
  if kind ~= 'none' then
    last = kind == 'string' and call('GET', counter)
    if not (last and #last < 20 and (last == '0' or last:find('^[1-9]%d*$'))) then
      return nil
    end
  end
  local clock = microseconds()
  if tonumber(last) < clock then
    local token = whole(clock)
    call('SET', counter, token)
    return token
  end
  call('INCR', counter)
  return call('GET', counter)
end
