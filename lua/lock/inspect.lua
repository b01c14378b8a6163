-- Reads how long a lock has left.
-- KEYS: lock.
-- Returns its PTTL, or is refused if it is free.

local function inspect(lock)
  local left = call('PTTL', lock)
  return left == -2 and { 'refused', 0 } or foreign_data(lock) or left
end
