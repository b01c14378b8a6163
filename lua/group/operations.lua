-- The operations on one value of a group lock. Each replies as the ordinary lock's operation of its name does.
-- KEYS: group.  ARGV: the value's digest, and then the function's other arguments.

operations.take = function(group, digest, owner, ttl, place)
  local entries, time = sample(group, place), now()
  local former, left = holder(group, digest, time)
  if left and former ~= owner then
    return { 'refused', left }
  end
  enter(group, digest, owner, former, time, math.max(tonumber(ttl), left or 0))
  -- The new entry has this owner's fields too, and they are no longer dead.
  sweep(group, former == owner and {} or entries, time)
  return 0
end

operations.renew = function(group, digest, owner, ttl, count)
  local time = now()
  local current, left = holder(group, digest, time)
  if current ~= owner or not left then
    return REFUSED
  end
  ignore_memory_limit(group)
  if ttl ~= '0' then
    call('HSET', group, expiry_field(digest, owner), whole(time + math.max(tonumber(ttl), left)))
    keep_at_least(group, ttl)
  end
  if count ~= '0' then
    call('HSET', group, count_field(digest, owner), count)
  end
  return 0
end

operations.release = function(group, digest, owner, channel)
  if not on_field('HEXISTS', group, expiry_field(digest, owner)) then
    return REFUSED
  end
  local current, left = holder(group, digest, now())
  remove(group, digest, owner)
  return current == owner and left and publish(channel, '0') or REFUSED
end

-- An empty channel wakes nobody.
operations.pass = function(group, digest, from, to, ttl, channel)
  local time = now()
  local current, left = holder(group, digest, time)
  -- `to` is the holder if this command has run before.
  if not left or current ~= from and current ~= to then
    return REFUSED
  end
  ignore_memory_limit(group)
  enter(group, digest, to, current, time, current == to and math.max(tonumber(ttl), left) or tonumber(ttl))
  if channel ~= '' then
    publish(channel, '0')
  end
  return 0
end

operations.inspect = function(group, digest)
  sample(group, '0')
  local _, left = holder(group, digest, now())
  return left or REFUSED
end

operations.force = function(group, digest, channel)
  sample(group, '0')
  local owner, left = holder(group, digest, now())
  if not left then
    return REFUSED
  end
  remove(group, digest, owner)
  publish(channel, '0')
  return left
end
