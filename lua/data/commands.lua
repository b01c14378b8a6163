-- Runs the commands of a data object in order, as `Data::run` in src/backend/data.rs describes.
-- KEYS: the object's key, then any companions.
-- ARGV: the type that the object's key must have if it exists, or '' for any. Then for each command: its name, the
-- index of its key, its condition or '', that condition's operand, its number of arguments, and the arguments.
-- Last comes the number of KEYS, since an operation gets both lists as one.
-- Returns {'data', the replies of the commands that ran and have no condition...}.

local function meets(reply, condition, operand)
  if not reply then
    return condition == 'absent' or condition == 'equal or absent' or condition == 'at most'
  elseif condition == 'at most' then
    -- Compared as text, because Lua's numbers cannot hold every 64-bit integer.
    return #reply < #operand or #reply == #operand and reply <= operand
  elseif condition == 'equal' or condition == 'equal or absent' then
    return reply == operand
  end
  return condition == 'present'
end

local function execute(...)
  local reply = try(...)
  local problem = type(reply) == 'table' and reply.err
  if problem and (problem:find('not an integer', 1, true) or problem:find('would overflow', 1, true)) then
    reject('not a number')
  elseif problem then
    error(reply)
  end
  return reply
end

local function check_type(key, wanted)
  local kind = wanted ~= '' and call('TYPE', key).ok
  if kind and kind ~= 'none' and kind ~= wanted then
    reject(kind)
  end
end

-- The usual case, which is much quicker: one command on the object's key, with no condition.
-- ARGV: the type, the command's name, and its arguments.
function operations.run_one(key, wanted, name, ...)
  check_type(key, wanted)
  return { 'data', execute(name, key, ...) }
end

function operations.run(...)
  local inputs = { ... }
  local keys = tonumber(table.remove(inputs))
  check_type(inputs[1], inputs[keys + 1])

  local replies, start = { 'data' }, keys + 2
  while inputs[start] do
    local name, key, condition, operand, arguments = unpack(inputs, start, start + 4)
    local last = start + 4 + tonumber(arguments)
    local reply = execute(name, inputs[tonumber(key)], unpack(inputs, start + 5, last))
    if condition == '' then
      replies[#replies + 1] = reply
    elseif not meets(reply, condition, operand) then
      break
    end
    start = last + 1
  end
  return replies
end
