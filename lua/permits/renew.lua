-- Confirms a hold, and makes its permits last at least ttl.
-- KEYS: counter, leases.  ARGV: channel, the first permit's id, ttl.
-- Returns 0, or is refused if the hold is gone.

function operations.renew(_, leases, _, first, ttl)
  local time, index = now(), 0
  while true do
    local permit = nth_permit(first, index)
    local left = lease_left(leases, permit, time)
    if not left then
      return index > 0 and 0 or REFUSED
    end
    write_expiry(leases, permit, time + math.max(left, tonumber(ttl)))
    index = index + 1
  end
end
