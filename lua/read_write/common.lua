-- The read/write lock is a hash of `mode` and the holders' counts, and a key with a TTL for each read hold.
-- An operation's KEYS are the lock and those that it gives to `with_keys`. Its first ARGV are the channel and the start
-- of the names of the hold keys. It declares only what it needs, since a slot move holds up a call with a missing key.
--
-- Java knows nothing of the two keys with which our readers and writers take turns. `writers` has those that wait, by
-- expiry. `readers` is a hash: `waiting` says that some were turned away, `admitted` when a write release last let
-- those in, and `reserved` that none of them has come yet.

-- How much longer than its last hold the hash may last. It spares most releases a look at every reader.
local SLACK = 250
-- How long the readers that a write release admits have to come.
local READERS_TURN = 1000
-- How long waiting writers stand back for the first of them.
local RESERVATION = 100

-- The operation gets a table of its keys by these names, with the channel and the prefix, and then its other ARGV.
local function with_keys(names, operation)
  return function(lock, ...)
    local inputs = { ... }
    local room = { lock = lock, channel = inputs[#names + 1], prefix = inputs[#names + 2] }
    for index, name in ipairs(names) do
      room[name] = inputs[index]
    end
    return operation(room, unpack(inputs, #names + 3))
  end
end

-- Up to `count` different fields at random, each followed by its value. Redis has HRANDFIELD only from version 6.2.
local function random_fields(hash, count)
  local sample = try('HRANDFIELD', hash, count, 'WITHVALUES')
  if not sample.err then
    return sample
  end
  -- A scan may begin at any cursor, and goes round. A small hash comes whole, so the start within a page varies too.
  local missing, seen, start = math.min(count, call('HLEN', hash)), {}, microseconds() % 2 ^ 31
  local cursor = whole(start)
  sample = {}
  while missing > 0 do
    local page = call('HSCAN', hash, cursor, 'COUNT', count)
    local entries = page[2]
    cursor = page[1]
    for step = 1, #entries / 2 do
      local index = (start + step) * 2 % #entries + 1
      if missing > 0 and not seen[entries[index]] then
        seen[entries[index]], missing = true, missing - 1
        sample[#sample + 1] = entries[index]
        sample[#sample + 1] = entries[index + 1]
      end
    end
  end
  return sample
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
  local sample = random_fields(room.lock, 2)
  if #sample < 4 then
    reject('hash')
  end
  check_holders(sample)
  return mode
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
