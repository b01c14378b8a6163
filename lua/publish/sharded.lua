-- As plain.lua, on sharded channels.

local function publish(channel, payload)
  return tonumber(redis.pcall('SPUBLISH', channel, payload)) or 0
end
