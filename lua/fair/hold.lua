-- The operations that work as on the ordinary lock, but wake the first waiter.
-- KEYS: as in queue.lua.  ARGV: channel, and then as in the folder `lock`.

operations.renew = with_queue(function(lock, _, field, ttl, count)
  return renew(lock, nil, field, ttl, count)
end)

operations.pass = with_queue(function(lock, queue, from, to, ttl)
  local head = first(queue)
  return pass(lock, nil, from, to, ttl, head and queue.channel .. ':' .. head or '')
end)

operations.inspect = inspect

operations.force = with_queue(function(lock, queue)
  local found = inspect(lock)
  if type(found) == 'number' then
    call('DEL', lock)
    call_first(queue)
  end
  return found
end)
