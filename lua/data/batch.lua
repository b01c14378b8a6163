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

local replies, count, unpack, KEYS, operations = {}, 0, unpack, KEYS, nil
-- The present operation has the entries of KEYS after the first of these, up to the second.
local keys_before, last_key = 0, 0
local last_form

for _, packed in ipairs(ARGV) do
  local items, next_item = { cmsgpack.unpack(packed) }, 1
  while items[next_item] do
    local new_keys, operation = items[next_item], items[next_item + 1]
    local form, calls, reply, problem = type(operation), 1, nil, nil
    next_item = next_item + 2
    if new_keys > 0 then
      keys_before, last_key = last_key, last_key + new_keys
    end
    local key = KEYS[last_key]
    if operation == 'RPUSH' and items[next_item] == 1 then
      local values = { items[next_item + 1] }
      next_item = next_item + 2
      -- Offers to one queue share a command, which is also less for its replicas and its log.
      while items[next_item] == 0 and items[next_item + 1] == 'RPUSH' and items[next_item + 2] == 1 do
        calls, next_item = calls + 1, next_item + 4
        values[calls] = items[next_item - 1]
      end
      reply, problem = attempt(operation, key, unpack(values))
    elseif form == 'string' then
      -- This is `attempt` with fewer calls of functions. It saves the server a sixth of its instructions in a batch of GETs.
      local length = items[next_item]
      problem = operation == 'SET' and check_set(key)
      if length == 0 then
        reply = try(operation, key)
      elseif length == 1 and not problem then
        reply = try(operation, key, items[next_item + 1])
      elseif not problem then
        reply = try(operation, key, unpack(items, next_item + 1, next_item + length))
      end
      next_item = next_item + length + 1
      local is_list = false
      if type(reply) == 'table' then
        is_list = not reply.ok
        reply, problem = read_table(reply, key)
      end
      -- The driver takes a list that begins with a word such as "message" for pub/sub traffic.
      if is_list or count == 0 then
        reply = { 'data', reply }
      end
    elseif form == 'number' then
      reply = { 'data' }
      for place = 2, operation + 1 do
        local last = next_item + 1 + items[next_item + 1]
        if not problem then
          reply[place], problem = attempt(items[next_item], key, unpack(items, next_item + 2, last))
        end
        next_item = last + 1
      end
    else
      operations = operations or define_operations()
      local ok, result = pcall(operations.run, operation, keys_before, last_key, new_keys == 0 and last_form == form)
      reply, problem = result, not ok and result
    end
    if problem then
      operations = operations or define_operations()
      reply = operations.describe_error(problem)
    end
    while calls > 1 do
      calls, count = calls - 1, count + 1
      replies[count] = problem and reply or reply - calls
    end
    count, last_form = count + 1, form
    replies[count] = reply
  end
end
return replies
