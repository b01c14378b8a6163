-- The start of the script of data objects: how one command runs.
--
-- Lua makes a script's functions anew at each call, which costs more than most commands do. So src/backend/redis/data.rs puts
-- the files from here to batch.lua inside functions, which are called only if an operation needs them.

local try, type = redis.pcall, type

-- SET would replace a key of any type, such as a lock. Returns an error for `describe_error` if it must not run.
local function check_set(key)
  local kind = try('TYPE', key)
  if kind.ok ~= 'string' and kind.ok ~= 'none' then
    return { foreign = kind.ok, err = kind.err }
  end
end

-- For a reply that is a table: a list, a status or an error. Returns it, or nil and an error for `describe_error`.
local function read_table(reply, key)
  if not reply.err then
    return reply.ok or reply
  elseif reply.err:find('WRONGTYPE', 1, true) then
    reply = try('TYPE', key)
  end
  return nil, { foreign = reply.ok, err = reply.err }
end

-- Runs a command, and returns as `read_table` does.
local function attempt(name, key, ...)
  local problem = name == 'SET' and check_set(key)
  if problem then
    return nil, problem
  end
  local reply = try(name, key, ...)
  if type(reply) == 'table' then
    return read_table(reply, key)
  end
  return reply
end
