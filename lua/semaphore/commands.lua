-- Reads or changes the number of permits.
-- KEYS: counter.  ARGV: channel, the amount if there is one, and a ttl for `try_set_for`.

function operations.count(counter)
  return (count_at(counter))
end

operations.add = once(1, function(...)
  return (select(2, add_permits(...)))
end)

operations.add_if_exists = once(1, function(counter, ...)
  if not select(2, count_at(counter)) then
    return 0
  end
  add_permits(counter, ...)
  return 1
end)

operations.try_set = once(1, try_set_permits, true)

operations.try_set_for = once(1, function(counter, channel, permits, ttl)
  return try_set_permits(counter, channel, permits) == 1 and call('PEXPIRE', counter, ttl) or 0
end, true)

operations.drain = once(1, function(counter)
  local permits, exists = count_at(counter)
  if exists then
    call('DECRBY', counter, whole(permits))
  end
  return permits
end)

operations.delete = once(1, function(counter)
  count_at(counter)
  return call('DEL', counter)
end)

add_expiry(1, 1, count_at)
