-- Runs a batch of operations, so that one that fails does not stop the others.
-- KEYS: those of each operation.
-- ARGV: for each operation its name, its numbers of keys and of arguments, and the arguments.
-- Returns a list of their replies, with {'failed', message} for one that raised an error.

local function end_row()
  if row.finish then
    pcall(row.finish)
  end
  row = next(row) and {} or row
end

local replies, key, arg, last_name, last_key = {}, 1, 1, nil, nil
while ARGV[arg] do
  if ARGV[arg] ~= last_name or KEYS[key] ~= last_key then
    end_row()
    last_name, last_key = ARGV[arg], KEYS[key]
  end
  local keys, arguments = tonumber(ARGV[arg + 1]), tonumber(ARGV[arg + 2])
  local inputs = { unpack(KEYS, key, key + keys - 1) }
  for index = 1, arguments do
    inputs[keys + index] = ARGV[arg + 2 + index]
  end
  local ok, reply = pcall(operations[ARGV[arg]], unpack(inputs))
  if not ok then
    end_row()
    reply = describe_error(reply)
  end
  replies[#replies + 1] = reply
  key, arg = key + keys, arg + 3 + arguments
end
end_row()
return replies
