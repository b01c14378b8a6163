-- Follows a file that defines `checked`, and makes the script after it run its commands through that.

local redis = {
  call = checked(redis.call, error),
  pcall = checked(redis.pcall, function(reply)
    return reply
  end),
  sha1hex = redis.sha1hex,
}
