-- Frees a hold's permits.
-- KEYS: counter, leases.  ARGV: channel, the first permit's id.
-- Returns 0, or is refused if the hold is gone.

function operations.release(counter, leases, channel, first)
  count_at(counter)
  -- It stops at an empty set, since a node that is giving its slot away fails any command on a missing key.
  local in_use, freed = call('ZCARD', leases), 0
  while freed < in_use and call('ZREM', leases, nth_permit(first, freed)) == 1 do
    freed = freed + 1
  end
  if freed == 0 then
    return REFUSED
  end
  add_permits(counter, channel, freed)
  return 0
end
