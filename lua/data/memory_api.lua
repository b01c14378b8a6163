-- What a user's script finds on memory://. It is called with a function that does what `redis.pcall` does.

local send = ...
dofile, loadfile, print = nil, nil, nil

redis = {
  pcall = send,
  call = function(...)
    local reply = send(...)
    if type(reply) == 'table' and reply.err then
      error(reply.err, 2)
    end
    return reply
  end,
  error_reply = function(message)
    return { err = message }
  end,
  status_reply = function(message)
    return { ok = message }
  end,
}
