-- Runs a batch of operations, so that one that fails does not stop the others.
-- KEYS: those of each operation.
-- ARGV: for each operation its name, its numbers of keys and of arguments, and the arguments.
-- Returns a list of their replies, with {'failed', message} for one that raised an error.

local replies, key, arg = {}, 1, 1
while ARGV[arg] do
  local keys, arguments = tonumber(ARGV[arg + 1]), tonumber(ARGV[arg + 2])
  local inputs = { unpack(KEYS, key, key + keys - 1) }
  for index = 1, arguments do
    inputs[keys + index] = ARGV[arg + 2 + index]
  end
  local ok, reply = pcall(operations[ARGV[arg]], unpack(inputs))
  if not ok and type(reply) == 'table' then
    reply = reply.foreign and { 'foreign', reply.foreign } or { 'failed', reply.err }
  elseif not ok then
    reply = { 'failed', tostring(reply) }
  end
  replies[#replies + 1] = reply
  key, arg = key + keys, arg + 3 + arguments
end
return replies
