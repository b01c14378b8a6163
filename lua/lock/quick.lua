-- The start of the lock script: the usual course of take.lua, release.lua and pass.lua, without a token.
-- Lua makes a script's functions anew at each call, which costs more than a lone operation does. So this
-- runs first, and leaves to batch.lua the first operation that needs more, unchanged, and all after it.
--
-- KEYS: for each operation its lock, and its counter if it is fenced.
-- ARGV: one sequence of MessagePack strings, since the server reads that faster than many arguments. For
-- each operation it has the word "fenced" if it is, then its name and its arguments.
-- Returns a list of their replies, or only their number if each is 0.

-- No command may raise an error here: the client would take it that nothing has run.
local try = redis.pcall
local keys, args = KEYS, { cmsgpack.unpack(ARGV[1]) }
-- Of the next operation: its first key, which so far is also its number, and its first argument.
local key, arg = 1, 1
-- The replies that are not 0, and the last key that is known to be free.
local replies, last_free = nil, 0

while true do
  local name, lock, reply = args[arg], keys[key], 0
  if name == 'take' then
    if key > last_free then
      last_free = key
      if args[arg + 3] == 'take' then
        -- One look serves a row of takes, as long as no lock comes twice.
        local seen, next_arg = { [lock] = true }, arg + 3
        while args[next_arg] == 'take' and not seen[keys[last_free + 1]] do
          last_free, next_arg = last_free + 1, next_arg + 3
          seen[keys[last_free]] = true
        end
        if try('EXISTS', unpack(keys, key, last_free)) ~= 0 then
          break
        end
      elseif try('PTTL', lock) ~= -2 then
        break
      end
    end
    if try('HSET', lock, args[arg + 1], '1') ~= 1 then
      break
    end
    local done = try('PEXPIRE', lock, args[arg + 2])
    if done ~= 1 and done ~= 0 then
      reply = { 'failed', done.err }
    end
    arg = arg + 3
  elseif name == 'release' and try('HDEL', lock, args[arg + 1]) == 1 then
    reply = publish(args[arg + 2], '0')
    arg = arg + 3
  elseif name == 'pass' and args[arg + 4] == '' and try('HEXISTS', lock, args[arg + 1]) == 1 then
    if try('HSET', lock, args[arg + 2], '1') ~= 1 then
      break
    end
    local done = try('HDEL', lock, args[arg + 1])
    if done == 1 then
      done = try('PEXPIRE', lock, args[arg + 3])
    end
    if done ~= 1 and done ~= 0 then
      reply = { 'failed', done.err }
    end
    arg = arg + 5
  else
    break
  end
  if reply ~= 0 then
    replies = replies or {}
    replies[key] = reply
  end
  key = key + 1
end

if not (replies or args[arg]) then
  return key - 1
end
replies = replies or {}
for index = 1, key - 1 do
  replies[index] = replies[index] or 0
end
if not args[arg] then
  return replies
end
