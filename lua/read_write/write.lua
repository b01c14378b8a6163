-- The write side, whose field is its owner's with `:write` added.
-- KEYS and first ARGV: as in common.lua. The other ARGV are named by each function.

-- For how long a free lock is kept for the readers that a write release has admitted.
local function time_for_readers(room)
  local turn = call('HMGET', room.readers, 'reserved', 'admitted')
  local left = turn[1] and turn[2] + RESERVATION - now() or 0
  return left > 0 and left
end

-- `waiter` is '' for a caller that gives up if it is refused. Otherwise it keeps new readers out for `life`.
-- If the readers' keys are out of reach it is refused with 0, which asks for a sweep, unless `swept` is '1'.
operations.take_write = with_keys({ 'writers', 'readers' }, function(room, field, ttl, waiter, life, swept)
  local mode = mode_of(room)
  if mode and on_field('HEXISTS', room.lock, field) then
    -- This command has run before.
    rewrite_ttl(room.lock, ttl)
    return 0
  end
  if mode == 'read' and swept ~= '1' then
    if not is_in_reach(room, hold_key(room, field, 1)) then
      return { 'refused', 0 }
    end
    -- A long lease that was released in a slot move may have left its TTL on the hash.
    if waiter ~= '' and call('PTTL', room.lock) > tonumber(life) then
      fit_and_wake(room)
      mode = mode_of(room)
    end
  end
  local blocked = mode and call('PTTL', room.lock) or waiter ~= '' and time_for_readers(room)
  if blocked then
    if waiter ~= '' then
      local time = now()
      call('ZREMRANGEBYSCORE', room.writers, '-inf', time)
      call('ZADD', room.writers, time + life, waiter)
      keep_at_least(room.writers, life)
    end
    return { 'refused', blocked }
  end
  if call('ZREM', room.writers, waiter) == 1 and tonumber(ttl) < tonumber(life) then
    -- A reader that the mark kept out sleeps until the mark's end.
    publish(room.channel, '0')
  end
  call('HSET', room.lock, 'mode', 'write', field, '1')
  call('PEXPIRE', room.lock, ttl)
  return 0
end)

operations.renew_write = with_keys({}, function(room, field, ttl, count)
  return renew(room.lock, nil, field, ttl, count)
end)

operations.pass_write = with_keys({}, function(room, from, to, ttl)
  return pass(room.lock, nil, from, to, ttl, room.channel)
end)

-- Ends what an id stands for: a hold, or a wait. The writer's own read holds stay, which is a downgrade.
operations.release_write = with_keys({ 'writers', 'readers' }, function(room, field, waiter)
  if on_field('HDEL', room.lock, field) then
    if call('HLEN', room.lock) == 1 then
      call('DEL', room.lock)
    else
      call('HSET', room.lock, 'mode', 'read')
      fit_to_holds(room)
    end
    return admit_readers(room)
  end
  local writers = call('ZCARD', room.writers)
  local removed = call('ZREM', room.writers, waiter)
  if try('HGET', room.lock, 'mode') ~= 'write' then
    if removed == 1 then
      publish(room.channel, '1')
    end
    if writers == removed then
      call('HDEL', room.readers, 'waiting')
    end
  end
  return REFUSED
end)
