-- Runs a batch of operations, so that one that fails does not stop the others.
-- KEYS: for each operation its lock, and its counter if it is fenced.
-- ARGV: for each operation the word "fenced" if it is, then its name and its arguments.
-- Returns a list of their replies, with {'failed', message} for one that raised an error.

local keys, args, pcall = KEYS, ARGV, pcall
local replies, size, key, arg = { 0 }, 0, 1, 1
while args[arg] do
  local lock, counter = keys[key], nil
  if args[arg] == 'fenced' then
    key, arg = key + 1, arg + 1
    counter = keys[key]
  end

  local name, operation, width = args[arg], inspect, 0
  if name == 'take' then
    operation, width = take, 2
  elseif name == 'release' then
    operation, width = release, 2
  elseif name == 'pass' then
    operation, width = pass, 4
  elseif name == 'renew' then
    operation, width = renew, 3
  elseif name == 'raise' then
    operation, width = raise, 2
  elseif name == 'force' then
    operation, width = force, 1
  end

  local ok, reply = pcall(operation, lock, counter, args[arg + 1], args[arg + 2], args[arg + 3], args[arg + 4])
  size, key, arg = size + 1, key + 1, arg + 1 + width
  replies[size] = ok and reply or { 'failed', type(reply) == 'table' and reply.err or tostring(reply) }
end
return replies
