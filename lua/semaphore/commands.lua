-- Reads or changes the number of permits.
-- KEYS: counter.  ARGV: channel, and the amount if there is one.

function operations.count(counter)
  return (count_at(counter))
end

operations.add = once(1, function(...)
  return (select(2, add_permits(...)))
end)

operations.try_set = once(1, try_set_permits, true)

operations.drain = once(1, function(counter)
  local permits, exists = count_at(counter)
  if exists then
    call('SET', counter, '0', 'KEEPTTL')
  end
  return permits
end)

operations.delete = once(1, function(counter)
  count_at(counter)
  return call('DEL', counter)
end)
