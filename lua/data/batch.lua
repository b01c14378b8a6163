-- Runs a batch of the operations of data objects, as `Data::run` in src/backend/data.rs describes. One that fails does not stop
-- the others.
-- KEYS: those of each operation, unless it has the keys of the one before it.
-- ARGV: sequences of MessagePack, since the server reads those faster than many arguments. For each operation they have the number
-- of its entries in KEYS, and then one of four forms.
--   A lone command with no condition: its name, the number of its arguments, and the arguments.
--   Several such commands on one key: how many, and then each in that form. This costs the server half of what the last form does.
--   A lone procedure with no condition: an array of its name and its arguments.
--   Any other: an array that has an array for each command. That has its name, the index of its key, its condition or '', that
--   condition's operand, and its arguments. A procedure has an array of indexes.
-- Returns a list with, for each operation: {'data', replies...}, a lone reply that is no list, {'foreign', what the key holds},
-- or {'failed', message}.

local replies, count, unpack, operations = {}, 0, unpack, nil
-- The present operation has the entries of KEYS after the first of these, up to the second.
local keys_before, last_key = 0, 0
local was_command = true

for _, packed in ipairs(ARGV) do
  local items, next_item = { cmsgpack.unpack(packed) }, 1
  while items[next_item] do
    local new_keys, operation = items[next_item], items[next_item + 1]
    local is_command, calls, reply, problem = type(operation) ~= 'table', 1, nil, nil
    next_item = next_item + 2
    if new_keys > 0 then
      keys_before, last_key = last_key, last_key + new_keys
    end
    if operation == 'RPUSH' and items[next_item] == 1 then
      local values = { items[next_item + 1] }
      next_item = next_item + 2
      -- Offers to one queue share a command, which is also less for its replicas and its log.
      while items[next_item] == 0 and items[next_item + 1] == 'RPUSH' and items[next_item + 2] == 1 do
        calls, next_item = calls + 1, next_item + 4
        values[calls] = items[next_item - 1]
      end
      reply, problem = attempt(operation, KEYS[last_key], unpack(values))
    elseif type(operation) == 'string' then
      local last = next_item + items[next_item]
      reply, problem = attempt(operation, KEYS[last_key], unpack(items, next_item + 1, last))
      next_item = last + 1
      -- The driver takes a list that begins with a word such as "message" for pub/sub traffic.
      if type(reply) == 'table' or count == 0 and type(reply) == 'string' then
        reply = { 'data', reply }
      end
    elseif is_command then
      reply = { 'data' }
      for place = 2, operation + 1 do
        local last = next_item + 1 + items[next_item + 1]
        if not problem then
          reply[place], problem = attempt(items[next_item], KEYS[last_key], unpack(items, next_item + 2, last))
        end
        next_item = last + 1
      end
    else
      operations = operations or define_operations()
      local ok, result = pcall(operations.run, operation, keys_before, last_key, new_keys == 0 and not was_command)
      reply, problem = result, not ok and result
    end
    if problem then
      operations = operations or define_operations()
      reply = operations.describe_error(problem)
    end
    for later = calls - 1, 1, -1 do
      replies[count + calls - later] = problem and reply or reply - later
    end
    count, was_command = count + calls, is_command
    replies[count] = reply
  end
end
return replies
