-- Reads or changes the count. A latch with no key is open.
-- KEYS: counter.  ARGV: channel, and the amount if there is one.

local function open(counter, channel)
  count_at(counter)
  if call('DEL', counter) == 0 then
    return 0
  end
  publish(channel, '0')
  return 1
end

function operations.count(counter)
  return (count_at(counter))
end

function operations.ttl(counter)
  count_at(counter)
  return call('PTTL', counter)
end

operations.add = once(1, function(counter, channel, amount)
  if count_at(counter) + amount > 0 then
    return call('INCRBY', counter, amount)
  end
  open(counter, channel)
  return 0
end)

operations.try_set = once(1, function(counter, channel, count)
  if select(2, count_at(counter)) then
    return 0
  end
  call('SET', counter, count)
  publish(channel, '1')
  return 1
end, true)

operations.delete = once(1, open)
