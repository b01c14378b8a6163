-- The read/write lock is a hash of `mode` and the holders' counts, and a key with a TTL for each read hold.
-- Every operation has the same KEYS: lock, writers, readers. Its first ARGV are the channel and the start of
-- the names of the hold keys.
--
-- Java knows nothing of the last two keys, with which our readers and writers take turns. `writers` has those
-- that wait, by expiry. `readers` is a hash: `waiting` says that some were turned away, `admitted` when a write
-- release last let those in, and `reserved` that none of them has come yet.

-- How much longer than its last hold the hash may last. It spares most releases a look at every reader.
local SLACK = 250
-- How long the readers that a write release admits have to come.
local READERS_TURN = 1000
-- How long waiting writers stand back for the first of them.
local RESERVATION = 100

local function with_room(operation)
  return function(lock, writers, readers, channel, prefix, ...)
    return operation({ lock = lock, writers = writers, readers = readers, channel = channel, prefix = prefix }, ...)
  end
end

-- 'read', 'write', or nil if the lock is free.
local function mode_of(room)
  local kind = call('TYPE', room.lock).ok
  if kind == 'none' then
    return nil
  end
  local mode = kind == 'hash' and call('HGET', room.lock, 'mode')
  if mode ~= 'read' and mode ~= 'write' then
    reject((foreign_data(room.lock) or {})[2] or 'lock')
  end
  -- Other data may have such a field too. Of any two fields of a lock, one is a holder's.
  local sample = call('HRANDFIELD', room.lock, 2, 'WITHVALUES')
  if #sample < 4 then
    reject('hash')
  end
  check_holders(sample)
  return mode
end

local function hold_key(room, field, level)
  return room.prefix .. field .. ':rwlock_timeout:' .. level
end

local function drop_holds(room, field, from_level)
  while call('DEL', hold_key(room, field, from_level)) == 1 do
    from_level = from_level + 1
  end
end

-- The TTL of a field's longest read hold, or -1. It removes a reader that has none.
local function time_of_reader(room, field, value)
  local levels, left = tonumber(value), -1
  for level = 1, levels or 0 do
    left = math.max(left, call('PTTL', hold_key(room, field, level)))
  end
  if levels and left < 0 then
    call('HDEL', room.lock, field)
  end
  return left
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

-- For the end of a write hold. Returns the number of listeners.
local function admit_readers(room)
  if call('HEXISTS', room.readers, 'waiting') == 1 then
    call('HSET', room.readers, 'admitted', whole(now()), 'reserved', '1')
    call('HDEL', room.readers, 'waiting')
    call('PEXPIRE', room.readers, READERS_TURN)
  end
  return publish(room.channel, '1')
end
