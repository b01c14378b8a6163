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
