-- Takes all of some permits, or none.
-- KEYS: counter, leases.  ARGV: channel, the first permit's id, permits, ttl.
-- Returns 0, or is refused with the time to the next expiry.

function operations.take(counter, leases, channel, first, permits, ttl)
  local granted_until = call('ZSCORE', leases, from_hex(first))
  if granted_until then
    -- This command has run before.
    write_expiry(leases, from_hex(first), granted_until)
    return 0
  end
  local free, time = reclaim(counter, leases, channel)
  if free < tonumber(permits) then
    local expiry = call('ZRANGE', leases, 0, 0, 'WITHSCORES')[2]
    return expiry and { 'refused', expiry - time } or REFUSED
  end
  for index = 0, permits - 1 do
    call('ZADD', leases, time + ttl, nth_permit(first, index))
  end
  call('DECRBY', counter, permits)
  local life = call('PTTL', counter)
  if life > 0 then
    call('PEXPIRE', leases, whole(life))
  end
  return 0
end
