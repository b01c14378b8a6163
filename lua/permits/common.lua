-- The expirable semaphore: `counter` is the number of free permits, and `leases` has those in use, by expiry.
-- A hold's permits have ids in a row, which differ in their last five hex digits.

local function nth_permit(first, index)
  return from_hex(first:sub(1, -6) .. string.format('%05x', index))
end

-- Frees the permits that have expired. Returns how many are free, and the time.
local function reclaim(counter, leases, channel)
  local free, time = count_at(counter), now()
  local expired = call('ZREMRANGEBYSCORE', leases, '-inf', time)
  return expired > 0 and add_permits(counter, channel, expired) or free, time
end

-- The time that a permit has left, or nil if it is not in use.
local function lease_left(leases, permit, time)
  local expiry = tonumber(call('ZSCORE', leases, permit))
  return expiry and expiry > time and expiry - time or nil
end

-- Sets the expiry of a permit in use, as a write that is replicated even if the expiry stays, and that a full server
-- accepts. Removing the permit and adding it again could empty the set, and so drop its TTL.
local function write_expiry(leases, permit, expiry)
  -- No permit has this id. After a command that can only free memory, a script may run any other.
  call('ZREM', leases, '')
  if call('ZADD', leases, 'CH', expiry, permit) == 0 then
    call('ZADD', leases, '+inf', permit)
    call('ZADD', leases, expiry, permit)
  end
end
