-- The start of the script of data objects: how one command runs.
--
-- Lua makes a script's functions anew at each call, which costs more than most commands do. So src/backend/redis/data.rs puts
-- the files from here to batch.lua inside functions, which are called only if an operation needs them.

local try, type = redis.pcall, type

-- Returns the reply, or nil and an error for `describe_error`.
local function attempt(name, key, ...)
  -- It would replace a key of any type, such as a lock.
  local reply = name == 'SET' and try('TYPE', key)
  if not reply or reply.ok == 'string' or reply.ok == 'none' then
    reply = try(name, key, ...)
    if type(reply) ~= 'table' then
      return reply
    elseif not reply.err then
      return reply.ok or reply
    elseif reply.err:find('WRONGTYPE', 1, true) then
      reply = try('TYPE', key)
    end
  end
  return nil, { foreign = reply.ok, err = reply.err }
end
