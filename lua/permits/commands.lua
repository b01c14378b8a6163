-- Reads or changes the number of permits, or one permit, whoever has it.
-- KEYS: counter, leases.  ARGV: channel, and then the amount, a permit's id and its new ttl, or several ids with nothing between them.

function operations.count(counter, leases, channel)
  return { 'list', (reclaim(counter, leases, channel)), call('ZCARD', leases) }
end

operations.add = once(2, function(counter, _, channel, amount)
  return add_permits(counter, channel, amount)
end)

operations.try_set = once(2, function(counter, _, channel, permits)
  return try_set_permits(counter, channel, permits)
end, true)

operations.set_total = once(2, function(counter, leases, channel, total)
  return add_permits(counter, channel, whole(total - count_at(counter) - call('ZCARD', leases)))
end)

operations.delete = once(2, function(counter, leases)
  count_at(counter)
  return math.min(call('DEL', counter, leases), 1)
end)

-- Frees all of some different permits, or none.
operations.give_back = once(2, function(counter, leases, channel, ids)
  reclaim(counter, leases, channel)
  local permits = {}
  for start = 1, #ids, 32 do
    permits[#permits + 1] = from_hex(ids:sub(start, start + 31))
    if not call('ZSCORE', leases, permits[#permits]) then
      return 0
    end
  end
  for _, permit in ipairs(permits) do
    call('ZREM', leases, permit)
  end
  add_permits(counter, channel, #permits)
  return 1
end)

operations.set_lease = once(2, function(_, leases, channel, permit, ttl)
  local time = now()
  local left = lease_left(leases, from_hex(permit), time)
  if not left then
    return 0
  end
  call('ZADD', leases, time + ttl, from_hex(permit))
  if tonumber(ttl) < left then
    -- A waiter sleeps until the expiry that it saw.
    announce(channel, 1)
  end
  return 1
end)

-- Java's expiry for a permit that has none.
local NEVER = 922337203685477

function operations.lease(_, leases, _, permit)
  local time = now()
  local left = lease_left(leases, from_hex(permit), time)
  return not left and REFUSED or time + left >= NEVER and -1 or left
end

add_expiry(2, 2, count_at)
