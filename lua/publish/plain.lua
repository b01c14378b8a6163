-- Every script begins with one file of this folder, which defines `publish`. That returns the number of
-- listeners, and never fails: a user who may not publish can still unlock.

local function publish(channel, payload)
  return tonumber(redis.pcall('PUBLISH', channel, payload)) or 0
end
