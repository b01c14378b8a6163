-- Runs a batch of operations, so that one that fails does not stop the others.
-- KEYS: for each operation its lock, and its counter if it is fenced.
-- ARGV: for each operation the word "fenced" if it is, then its name and its arguments.
-- Returns a status and a value for each, in one flat list.

local keys, args = KEYS, ARGV
local replies, size, key, arg = {}, 0, 1, 1
while args[arg] do
  local lock, counter = keys[key], nil
  if args[arg] == 'fenced' then
    key, arg = key + 1, arg + 1
    counter = keys[key]
  end
  local name = args[arg]
  local ok, status, value =
    pcall(operation[name], lock, counter, args[arg + 1], args[arg + 2], args[arg + 3], args[arg + 4])
  if not ok then
    status, value = FAILED, type(status) == 'table' and status.err or tostring(status)
  end
  replies[size + 1], replies[size + 2] = status, value
  size, key, arg = size + 2, key + 1, arg + 1 + width[name]
end
return replies
