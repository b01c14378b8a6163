-- The keys of read holds, `<prefix><field>:rwlock_timeout:<level>`. A reader lives as long as one of its keys does.
--
-- An operation declares the first key of its own hold. It finds the others by the hash, and those may be out of reach:
-- on another node while their slot moves, or on a server that refuses undeclared keys. Nothing here fails for that,
-- and a reader with such a key counts as alive.

local function hold_key(room, field, level)
  return room.prefix .. field .. ':rwlock_timeout:' .. level
end

-- For a lock that exists. A node that is taking a slot over says of one key that it is missing although it has yet to
-- arrive. It fails a command on two keys instead, as the node that is giving the slot away does.
local function is_in_reach(room, key)
  return type(try('EXISTS', room.lock, key)) == 'number'
end

-- A key that is out of reach stays until it expires, and means nothing without its field.
local function drop_holds(room, field, from_level)
  while try('DEL', hold_key(room, field, from_level)) == 1 do
    from_level = from_level + 1
  end
end

-- The TTL of a field's longest read hold: endless if that is unknown, and -1 for a reader that has none, which it
-- removes.
local function time_of_reader(room, field, value)
  local levels, longest = tonumber(value), -1
  for level = 1, levels or 0 do
    local key = hold_key(room, field, level)
    local left = try('PTTL', key)
    if type(left) ~= 'number' or left == -2 and not is_in_reach(room, key) then
      return math.huge
    end
    longest = math.max(longest, left)
  end
  if levels and longest < 0 then
    call('HDEL', room.lock, field)
  end
  return longest
end

-- The TTL of the longest read hold, or of the first that has `enough`.
local function longest_hold(room, enough)
  local longest, cursor = 0, '0'
  repeat
    local page = call('HSCAN', room.lock, cursor)
    local entries = page[2]
    cursor = page[1]
    for index = 1, #entries, 2 do
      local left = time_of_reader(room, entries[index], entries[index + 1])
      if left >= enough then
        return left
      end
      longest = math.max(longest, left)
    end
  until cursor == '0'
  return longest
end

-- Makes a hash in read mode end with its last hold, and says whether it ends sooner now.
local function fit_to_holds(room)
  local enough = math.max(call('PTTL', room.lock) - SLACK, 1)
  local longest = longest_hold(room, enough)
  if longest < enough then
    call('PEXPIRE', room.lock, whole(longest))
  end
  return longest < enough
end

-- As fit_to_holds. It wakes the waiters, who sleep until the expiry that they saw.
local function fit_and_wake(room)
  if fit_to_holds(room) then
    publish(room.channel, '0')
  end
end
