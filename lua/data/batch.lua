-- Runs a batch of the operations of data objects, as `Data::run` in src/backend/data.rs describes. One that fails does not stop
-- the others.
-- KEYS: those of each operation.
-- ARGV: for each operation, a MessagePack array in one of two forms.
--   A lone command on one key, with no condition: its name and its arguments.
--   Any other: the number of its keys, then an array for each command. That has its name, the index of its key, its condition
--   or '', that condition's operand, and its arguments. A procedure has an array of indexes.
-- Returns a list with, for each operation: {'data', replies...}, a lone reply that is no list, {'foreign', what the key holds},
-- or {'failed', message}.

local function meets(reply, condition, operand)
  if not reply then
    return condition == 'absent' or condition == 'equal or absent' or condition == 'at most'
  elseif condition == 'at most' then
    -- Compared as text, because Lua's numbers cannot hold every 64-bit integer.
    return #reply < #operand or #reply == #operand and reply <= operand
  elseif condition == 'equal' or condition == 'equal or absent' then
    return reply == operand
  elseif condition == 'within' or condition == 'outside' then
    return (tonumber(operand[1]) <= reply and reply <= tonumber(operand[2])) == (condition == 'within')
  end
  return condition == 'present'
end

local function run(operation, keys_before)
  local replies = { 'data' }
  row = next(row) and {} or row
  for index = 2, #operation do
    local command = operation[index]
    local name, keys, condition = command[1], command[2], command[3]
    local reply, stops
    if type(keys) == 'number' then
      reply = execute(name, KEYS[keys_before + keys], unpack(command, 5))
    else
      for place, key in ipairs(keys) do
        keys[place] = KEYS[keys_before + key]
      end
      reply, stops = procedures[name](keys, unpack(command, 5))
    end
    if condition == '' then
      replies[#replies + 1] = reply
    end
    if stops or condition ~= '' and not meets(reply, condition, command[4]) then
      break
    end
  end
  return replies
end

local replies, keys_before, unpack_operation = {}, 0, cmsgpack.unpack
for index, packed in ipairs(ARGV) do
  local operation = unpack_operation(packed)
  local first, ok, reply = operation[1]
  if type(first) == 'string' then
    keys_before = keys_before + 1
    ok, reply = pcall(execute, first, KEYS[keys_before], unpack(operation, 2))
    -- The driver takes a list that begins with a word such as "message" for pub/sub traffic.
    if ok and (type(reply) == 'table' or index == 1 and type(reply) == 'string') then
      reply = { 'data', reply }
    end
  else
    ok, reply = pcall(run, operation, keys_before)
    keys_before = keys_before + first
  end
  if not ok then
    reply = describe_error(reply)
  end
  replies[index] = reply
end
return replies
