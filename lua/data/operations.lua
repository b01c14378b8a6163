-- Runs the operations that are more than a lone command, in the forms that batch.lua describes.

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

local function run_list(operation, keys_before)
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

local row_name, row_keys

-- Its keys are the entries of KEYS after `keys_before`, up to `last_key`. A row of lone calls of one procedure shares `row`, so
-- `follows` says whether the operation just before it had the same keys and came here too.
local function run(operation, keys_before, last_key, follows)
  local name = operation[1]
  if not follows or name ~= row_name then
    row, row_name, row_keys = next(row) and {} or row, name, nil
  end
  if type(name) ~= 'string' then
    return run_list(operation, keys_before)
  end
  row_keys = row_keys or { unpack(KEYS, keys_before + 1, last_key) }
  local reply = procedure(name)(row_keys, unpack(operation, 2))
  return type(reply) == 'number' and reply or { 'data', reply }
end

return { run = run, describe_error = describe_error }
