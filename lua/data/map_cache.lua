-- The entries of a map cache. A stored value is its idle time in milliseconds, its length and its bytes, in the server's own
-- sizes. An entry is dead from its deadline on: reads hide it, and `cache_evict` removes it.
-- KEYS: the entries, the ends of their TTLs, the ends of their idle times, their accesses, and the options.

-- How many entries one call evicts from each set.
local EVICTED_AT_ONCE = 100
-- The member that keeps the sets in existence while the whole cache has a TTL.
local EXPIRE_TAG = 'redisson__expiretag'

-- Returns the value and the idle time, or nil if it is not a cache's.
local function unpack_cached(stored)
  if #stored >= struct.size('dL') then
    local idle, length, start = struct.unpack('dL', stored)
    if start + length == #stored + 1 then
      return stored:sub(start), idle
    end
  end
end

local function open_cache(keys)
  if not row.cache then
    local options = execute('HMGET', keys[5], 'max-size', 'mode', 'has-listeners')
    row.cache = {
      entries = keys[1],
      timeouts = keys[2],
      idles = keys[3],
      accesses = keys[4],
      max_size = tonumber(options[1]) or 0,
      counts_accesses = options[2] == 'LFU',
      has_listeners = options[3],
      -- What follows the prefix in the names of its channels.
      ending = keys[2]:match(':.*'),
      now = now(),
    }
  end
  return row.cache
end

local function announce(cache, event, ...)
  if cache.has_listeners or event == 'expired' then
    local parts = {}
    for index, part in ipairs({ ... }) do
      parts[index] = struct.pack('L', #part) .. part
    end
    publish('redisson_map_cache_' .. event .. cache.ending, table.concat(parts))
  end
end

-- Returns the value, the idle time and the deadline of a live entry.
local function find_live(cache, field)
  local stored = execute('HGET', cache.entries, field)
  if not stored then
    return nil
  end
  local value, idle = unpack_cached(stored)
  if not value then
    reject('plain map')
  end
  local deadline = tonumber(call('ZSCORE', cache.timeouts, field)) or math.huge
  if idle > 0 then
    deadline = math.min(deadline, tonumber(call('ZSCORE', cache.idles, field)) or math.huge)
  end
  if deadline > cache.now then
    return value, idle, deadline
  end
end

-- A full server refuses this, and must still answer a read.
local function note_access(cache, field)
  if cache.max_size > 0 and cache.counts_accesses then
    try('ZINCRBY', cache.accesses, '1', field)
  elseif cache.max_size > 0 then
    try('ZADD', cache.accesses, whole(cache.now), field)
  end
end

local function discard(cache, field, event)
  local stored = call('HGET', cache.entries, field)
  call('HDEL', cache.entries, field)
  for _, set in ipairs({ cache.timeouts, cache.idles, cache.accesses }) do
    call('ZREM', set, field)
  end
  if stored then
    announce(cache, event, field, unpack_cached(stored) or stored)
  end
end

local function make_room(cache, newest)
  local excess = cache.max_size > 0 and call('HLEN', cache.entries) - cache.max_size or 0
  if excess > 0 then
    for _, field in ipairs(call('ZRANGE', cache.accesses, 0, math.min(excess, EVICTED_AT_ONCE))) do
      if excess > 0 and field ~= newest and field ~= EXPIRE_TAG then
        discard(cache, field, 'removed')
        excess = excess - 1
      end
    end
  end
end

local function set_deadline(cache, set, field, time)
  if time == '0' then
    call('ZREM', set, field)
  else
    call('ZADD', set, whole(cache.now + time), field)
  end
end

-- A time of 0 is none. Without a TTL, the entry keeps the one that it has.
local function store(cache, field, value, ttl, idle)
  call('HSET', cache.entries, field, struct.pack('dL', tonumber(idle), #value) .. value)
  if ttl then
    set_deadline(cache, cache.timeouts, field, ttl)
  end
  set_deadline(cache, cache.idles, field, idle)
end

-- Returns a live entry's value, without counting as an access.
function procedures.cache_peek(keys, field)
  return find_live(open_cache(keys), field) or false
end

function procedures.cache_get(keys, field)
  local cache = open_cache(keys)
  local value, idle = find_live(cache, field)
  if not value then
    return false
  elseif idle > 0 then
    try('ZADD', cache.idles, whole(cache.now + idle), field)
  end
  note_access(cache, field)
  return value
end

-- Replies as PTTL does.
function procedures.cache_ttl(keys, field)
  local cache = open_cache(keys)
  local _, _, deadline = find_live(cache, field)
  return not deadline and -2 or deadline == math.huge and -1 or deadline - cache.now
end

-- Without times, a live entry keeps its own. Returns 1 if the entry is new.
function procedures.cache_put(keys, field, value, ttl, idle)
  local cache = open_cache(keys)
  local former, former_idle = find_live(cache, field)
  if former and not ttl then
    idle = whole(former_idle)
  elseif not ttl then
    ttl, idle = '0', '0'
  end
  store(cache, field, value, ttl, idle)
  note_access(cache, field)
  make_room(cache, field)
  -- Voids the pending write of a Java caller of `getWithLease`.
  try('DEL', 'redisson__map__lease' .. cache.ending .. ':' .. field)
  announce(cache, former and 'updated' or 'created', field, value, former)
  return former and 0 or 1
end

-- Returns 1 if the entry is live.
function procedures.cache_expire(keys, field, ttl, idle)
  local cache = open_cache(keys)
  local value = find_live(cache, field)
  if value then
    store(cache, field, value, ttl, idle)
  end
  return value and 1 or 0
end

-- Returns 1 if the entry was live.
function procedures.cache_remove(keys, field)
  local cache = open_cache(keys)
  local was_live = find_live(cache, field)
  discard(cache, field, was_live and 'removed' or 'expired')
  return was_live and 1 or 0
end

-- Removes some dead entries. Returns the milliseconds until there are more, or -1 if no entry has a deadline.
function procedures.cache_evict(keys)
  local cache, soonest = open_cache(keys), math.huge
  for _, set in ipairs({ cache.timeouts, cache.idles }) do
    local first = execute('ZRANGE', set, 0, EVICTED_AT_ONCE, 'WITHSCORES')
    for index = 1, #first, 2 do
      local field, deadline = first[index], tonumber(first[index + 1])
      if deadline > cache.now or index > 2 * EVICTED_AT_ONCE then
        soonest = field == EXPIRE_TAG and soonest or math.min(soonest, deadline)
        break
      elseif set == cache.idles and select(2, pcall(find_live, cache, field)) then
        -- Redisson 3 leaves an idle deadline for an entry that has no idle time.
        call('ZREM', set, field)
      else
        discard(cache, field, 'expired')
      end
    end
  end
  return soonest == math.huge and -1 or math.max(soonest - cache.now, 0)
end
