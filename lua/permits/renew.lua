-- Confirms a hold, and makes its permits last at least ttl.
-- KEYS: counter, leases.  ARGV: channel, the first permit's id, ttl.
-- Returns 0, or is refused if the hold is gone.

function operations.renew(_, leases, _, first, ttl)
  local time, index = now(), 0
  while lease_left(leases, nth_permit(first, index), time) do
    call('ZADD', leases, 'GT', time + ttl, nth_permit(first, index))
    index = index + 1
  end
  return index > 0 and 0 or REFUSED
end
