-- One member of a limiter's sorted set. Redisson has had three layouts, which all end with the permits in four bytes:
--   from 3.17:      the length of an id in one byte, the id, the permits;
--   late in 3.16:   the same, with the length in eight bytes;
--   before that:    four random bytes, the permits.
-- Ours has the first layout, and repeats the permits inside its id, where the oldest reads them. No member can suit
-- the second layout too, so a limiter that has such a member is rejected.

local function permits_of(grant)
  if #grant ~= 8 and #grant ~= (grant:byte(1) or 0) + 5 then
    reject('unknown grants')
  end
  return (struct.unpack('I', grant, #grant - 3))
end

local function permits_in(grants)
  local sum = 0
  for _, grant in ipairs(grants) do
    sum = sum + permits_of(grant)
  end
  return sum
end

-- The twelve bytes of a permit's id that tell attempts apart.
local function mark_of(id)
  return from_hex(id):sub(3, 14)
end

local function mark_in(grant)
  return grant:sub(2, 4) .. grant:sub(9, 17)
end

local function new_grant(mark, permits)
  local count = struct.pack('I', permits)
  return '\16' .. mark:sub(1, 3) .. count .. mark:sub(4) .. count
end

local function resized(grant, permits)
  return #grant == 21 and new_grant(mark_in(grant), permits) or grant:sub(1, -5) .. struct.pack('I', permits)
end
