-- Runs a batch of the operations of data objects, as `Data::run` in src/backend/data.rs describes. One that fails does not stop
-- the others.
-- KEYS: those of each operation, unless it has the keys of the one before it.
-- ARGV: sequences of MessagePack, since the server reads those faster than many arguments. For each operation they have the number
-- of its entries in KEYS, and then one of three forms.
--   A lone command with no condition: its name, the number of its arguments, and the arguments.
--   A lone procedure with no condition: an array of its name and its arguments.
--   Any other: an array that has an array for each command. That has its name, the index of its key, its condition or '', that
--   condition's operand, and its arguments. A procedure has an array of indexes.
-- Returns a list with, for each operation: {'data', replies...}, a lone reply that is no list, {'foreign', what the key holds},
-- or {'failed', message}.

local function procedure(name)
  if not procedures[name] then
    define_procedures()
  end
  return procedures[name]
end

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
  for _, command in ipairs(operation) do
    local name, keys, condition = command[1], command[2], command[3]
    local reply, stops
    if type(keys) == 'number' then
      reply = execute(name, KEYS[keys_before + keys], unpack(command, 5))
    else
      for place, key in ipairs(keys) do
        keys[place] = KEYS[keys_before + key]
      end
      reply, stops = procedure(name)(keys, unpack(command, 5))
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

local replies, count, pcall, unpack = {}, 0, pcall, unpack
-- The present operation has the entries of KEYS after the first of these, up to the second.
local keys_before, last_key = 0, 0
-- A row of lone calls of one procedure on the same keys shares `row`.
local row_name, row_keys

for _, packed in ipairs(ARGV) do
  local items, next_item = { cmsgpack.unpack(packed) }, 1
  while items[next_item] do
    local new_keys, operation = items[next_item], items[next_item + 1]
    local is_command, is_list, ok, reply = type(operation) == 'string', false, nil, nil
    next_item, count = next_item + 2, count + 1
    if new_keys > 0 then
      keys_before, last_key = last_key, last_key + new_keys
    end
    if row_name and (new_keys > 0 or is_command or operation[1] ~= row_name) then
      row, row_name = {}, nil
    end
    if operation == 'RPUSH' and items[next_item] == 1 then
      local values = { items[next_item + 1] }
      next_item = next_item + 2
      -- Offers to one queue share a command, which is also less for its replicas and its log.
      while items[next_item] == 0 and items[next_item + 1] == 'RPUSH' and items[next_item + 2] == 1 do
        values[#values + 1], next_item = items[next_item + 3], next_item + 4
      end
      ok, reply = pcall(execute, operation, KEYS[last_key], unpack(values))
      for later = #values - 1, 1, -1 do
        replies[count], count = ok and reply - later or describe_error(reply), count + 1
      end
    elseif is_command then
      local last = next_item + items[next_item]
      ok, reply = pcall(execute, operation, KEYS[last_key], unpack(items, next_item + 1, last))
      next_item = last + 1
    elseif type(operation[1]) == 'string' then
      row_keys = row_name and row_keys or { unpack(KEYS, keys_before + 1, last_key) }
      row_name = operation[1]
      ok, reply = pcall(procedure(row_name), row_keys, unpack(operation, 2))
    else
      is_list, ok, reply = true, pcall(run, operation, keys_before)
      row = next(row) and {} or row
    end
    local kind = type(reply)
    if not ok then
      reply = describe_error(reply)
    -- The driver takes a list that begins with a word such as "message" for pub/sub traffic.
    elseif kind == 'table' and not is_list or kind == 'nil' or kind == 'string' and count == 1 then
      reply = { 'data', reply }
    end
    replies[count] = reply
  end
end
return replies
