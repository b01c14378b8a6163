-- Raises the fencing counter to the token that a quorum has chosen, while its hold keeps others out.
-- KEYS: lock, counter.  ARGV: field, floor.
-- Returns 0, or is refused if the hold is gone.

local function raise(lock, counter, field, floor)
  if not on_field('HEXISTS', lock, field) then
    return { 'refused', 0 }
  end
  -- As text, a shorter number is the smaller one.
  local last = call('GET', counter) or ''
  local is_lower = #last < #floor or (#last == #floor and last < floor)
  call('SET', counter, is_lower and floor or last)
  return 0
end
