-- Takes a free lock.
-- KEYS: lock, counter if fenced.  ARGV: field, ttl.
-- DONE with the token, or REFUSED with the holder's PTTL.

width.take = 2
function operation.take(lock, counter, field, ttl)
  local left = call('PTTL', lock)
  if left == FREE then
    return grant(lock, counter, field, ttl)
  end
  local data = foreign_data(lock)
  if data then
    return FOREIGN, data
  end
  if on_field('HEXISTS', lock, field) then
    return granted_before(counter)
  end
  return REFUSED, left
end
