-- The read side. An operation that grants or confirms returns the TTL of the hold.
-- KEYS and first ARGV: as in common.lua, where `hold` is the first key of the caller's hold. The other ARGV are named
-- by each function.

-- The first key alone keeps a reader alive, for Java too. So the others may be left out where they are out of reach.
local function store_holds(room, field, levels, ttl)
  call('SET', hold_key(room, field, 1), '1', 'PX', whole(ttl))
  call('HSET', room.lock, field, levels)
  keep_at_least(room.lock, ttl)
  for level = 2, levels do
    local key = hold_key(room, field, level)
    if is_in_reach(room, key) then
      call('SET', key, '1', 'PX', whole(ttl))
    end
  end
  return tonumber(ttl)
end

-- The TTL of a hold, or nil if it is gone.
local function hold_left(room, field)
  local left = on_field('HEXISTS', room.lock, field) and call('PTTL', hold_key(room, field, 1)) or 0
  return left > 0 and left or nil
end

-- As hold_left, for a reply that vouches for the hold. It writes the TTL again.
local function confirm_hold(room, field)
  local left = hold_left(room, field)
  if left then
    call('PEXPIRE', hold_key(room, field, 1), whole(left))
  end
  return left
end

-- For how long a waiting writer keeps out a reader that has waited this long.
local function time_for_writers(room, waited)
  local time = now()
  local left = (call('ZRANGE', room.writers, -1, -1, 'WITHSCORES')[2] or 0) - time
  if left <= 0 then
    call('HDEL', room.readers, 'waiting')
  elseif time - waited > tonumber(call('HGET', room.readers, 'admitted') or 0) then
    return left
  end
  call('HDEL', room.readers, 'reserved')
end

-- Leases that are never unlocked would pile up while holds overlap. So new readers look at a few others, and go on
-- while they find dead ones.
local function remove_some_dead(room, rounds)
  for _ = 1, rounds do
    local sample, size = random_fields(room.lock, 5), call('HLEN', room.lock)
    for index = 1, #sample, 2 do
      time_of_reader(room, sample[index], sample[index + 1])
    end
    if call('HLEN', room.lock) == size then
      return
    end
  end
end

-- `writer` is the field of the caller's own write hold, or ''. `sleep` is the longest that the caller will
-- sleep if it is refused, or 0 if it gives up.
operations.take_read = with_keys({ 'writers', 'readers', 'hold' }, function(room, field, ttl, writer, waited, sleep)
  if row.is_open and call('HEXISTS', room.lock, field) == 0 then
    -- The reader before this one has found nobody in the way.
    row.readers = row.readers + 1
    return store_holds(room, field, 1, ttl)
  end
  local mode, blocked, is_open = mode_of(room), nil, false
  local repeated = mode and confirm_hold(room, field)
  if repeated then
    return repeated
  elseif mode == 'write' then
    blocked = not on_field('HEXISTS', room.lock, writer) and call('PTTL', room.lock)
  elseif call('EXISTS', room.writers, room.readers) > 0 then
    blocked = time_for_writers(room, waited)
  else
    is_open = true
  end
  if blocked then
    if sleep ~= '0' then
      call('HSET', room.readers, 'waiting', '1')
      keep_at_least(room.readers, math.min(blocked < 0 and math.huge or blocked, tonumber(sleep)) + READERS_TURN)
    end
    return { 'refused', blocked }
  end
  store_holds(room, field, 1, ttl)
  if not mode then
    call('HSET', room.lock, 'mode', 'read')
  end
  row.is_open, row.readers = is_open, (row.readers or 0) + 1
  row.finish = function()
    if mode ~= 'write' and row.readers > 2 or mode == 'read' and redis.sha1hex(field):sub(1, 1) < '6' then
      remove_some_dead(room, row.readers)
    end
  end
  return tonumber(ttl)
end)

-- A count of 0 leaves the count. The hash's TTL is asserted each time, since a Java reader may cut it.
operations.renew_read = with_keys({ 'hold' }, function(room, field, ttl, count)
  local left = confirm_hold(room, field)
  if not left then
    drop_holds(room, field, 1)
    return REFUSED
  end
  local levels = tonumber(count ~= '0' and count or call('HGET', room.lock, field))
  drop_holds(room, field, levels + 1)
  return store_holds(room, field, levels, math.max(left, tonumber(ttl)))
end)

local function release_read(room, field)
  local left = call('PTTL', hold_key(room, field, 1))
  local was_held = on_field('HDEL', room.lock, field)
  drop_holds(room, field, 1)
  if not was_held then
    return REFUSED
  end
  if call('HLEN', room.lock) == 1 then
    call('DEL', room.lock)
    publish(room.channel, '0')
    row.finish = nil
  elseif not row.finish and left >= call('PTTL', room.lock) - SLACK and call('HGET', room.lock, 'mode') == 'read' then
    row.finish = function()
      fit_and_wake(room)
    end
  end
  return 0
end

operations.release_read = with_keys({ 'hold' }, release_read)

operations.pass_read = with_keys({ 'hold', 'next_hold' }, function(room, from, to, ttl)
  if not hold_left(room, from) then
    -- Unless this command has run before.
    return confirm_hold(room, to) or REFUSED
  end
  ignore_memory_limit(room.lock)
  store_holds(room, to, 1, ttl)
  release_read(room, from)
  return tonumber(ttl)
end)
