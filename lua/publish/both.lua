-- As plain.lua, on both kinds of channel. A client that listens on both is counted once.

local function publish(channel, payload)
  local plain = tonumber(redis.pcall('PUBLISH', channel, payload)) or 0
  return math.max(plain, tonumber(redis.pcall('SPUBLISH', channel, payload)) or 0)
end
