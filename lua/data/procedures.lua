-- What procedures are made of, and the small ones.
--
-- A procedure does what a list of commands cannot. It is called with a list of keys and then its arguments, and replies as a
-- command does. If it returns true as a second value, the commands after it do not run. `memory://` has each in
-- src/backend/memory/data.

local procedures = {}

local function execute(name, key, ...)
  local reply, problem = attempt(name, key, ...)
  if problem then
    error(problem)
  end
  return reply
end

-- Redis has KEEPTTL only from version 6.
function procedures.set_keeping_ttl(keys, value)
  local left = call('PTTL', keys[1])
  if left < 0 then
    return execute('SET', keys[1], value)
  end
  return execute('SET', keys[1], value, 'PX', whole(math.max(left, 1)))
end

-- KEYS: the bits, and the config.
-- Runs SETBIT or GETBIT on the positions of some items, and counts the items that had all their bits set.
-- Returns -1 if the config is not the one that the positions were worked out for.
function procedures.bloom(keys, command, size, hashes, ...)
  row.config = row.config or execute('HMGET', keys[2], 'size', 'hashIterations')
  if row.config[1] ~= size or row.config[2] ~= hashes then
    return -1
  end
  local bits, positions, each, present = keys[1], { ... }, tonumber(hashes), 0
  for first = 1, #positions, each do
    local all = 1
    for index = first, first + each - 1 do
      if command == 'SETBIT' then
        all = all * call(command, bits, positions[index], '1')
      elseif call(command, bits, positions[index]) == 0 then
        all = 0
        break
      end
    end
    present = present + all
  end
  return present
end
