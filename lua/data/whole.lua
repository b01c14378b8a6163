-- Reads or changes a whole key. KEYS, first ARGV and replies: as in cell.lua, but there is no field.

operations.entries = on_shape(function(key)
  local reply = { 'data', 0 }
  for index, content in ipairs(call('HGETALL', key)) do
    reply[index + 2] = content
  end
  return reply
end)

operations.put_all = on_shape(function(key, _, _, ...)
  return { 'data', call('HSET', key, ...) }
end)

operations.size = on_shape(function(key)
  return { 'data', call('HLEN', key) }
end)

operations.delete = on_shape(function(key)
  return { 'data', call('DEL', key) }
end)

operations.time_to_live = on_shape(function(key)
  return { 'data', call('PTTL', key) }
end)

operations.expire = on_shape(function(key, _, _, ttl)
  return { 'data', ttl == '' and call('PERSIST', key) or call('PEXPIRE', key, ttl) }
end)
