-- Reads how long a lock has left.
-- KEYS: lock.
-- DONE with its PTTL, or REFUSED if it is free.

width.inspect = 0
function operation.inspect(lock)
  local left = call('PTTL', lock)
  if left == FREE then
    return REFUSED, 0
  end
  local data = foreign_data(lock)
  if data then
    return FOREIGN, data
  end
  return DONE, left
end
