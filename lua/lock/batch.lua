-- Runs the operations that quick.lua has left, so that one that fails does not stop the others.
-- The reply of one that raises an error is {'failed', message}.

local size = key - 1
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
