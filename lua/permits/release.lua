-- Frees a hold's permits.
-- KEYS: counter, leases.  ARGV: channel, the first permit's id.
-- Returns 0, or is refused if the hold is gone.

function operations.release(counter, leases, channel, first)
  count_at(counter)
  local freed = 0
  while call('ZREM', leases, nth_permit(first, freed)) == 1 do
    freed = freed + 1
  end
  if freed == 0 then
    return REFUSED
  end
  add_permits(counter, channel, freed)
  return 0
end
