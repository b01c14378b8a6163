-- The rate limiter: `settings` is a hash, `value` the permits that are left, and `grants` has the grants of
-- the last interval, by time. Every operation has the same keys, since only the settings tell which are used.
-- KEYS: settings, value, grants, this client's value, this client's grants.

local function read_settings(settings)
  local kind = call('TYPE', settings).ok
  if kind == 'none' then
    return nil
  end
  local found = kind == 'hash' and call('HMGET', settings, 'rate', 'interval', 'type', 'keepAliveTime') or {}
  local rate, interval = tonumber(found[1]), tonumber(found[2])
  if not (rate and interval and found[3]) then
    reject(kind)
  end
  return { rate = rate, interval = interval, per_client = found[3] == '1', keep_alive = tonumber(found[4]) or 0 }
end

local function write_settings(settings, rate, interval, kind, keep_alive)
  call('HSET', settings, 'rate', rate, 'interval', interval, 'type', kind, 'keepAliveTime', keep_alive)
  if keep_alive ~= '0' then
    call('PEXPIRE', settings, keep_alive)
  end
end

-- Starts afresh.
local function set_rate(settings, value, grants, own_value, own_grants, ...)
  local former = read_settings(settings)
  call('DEL', value, grants, own_value, own_grants)
  if former and former.keep_alive > 0 then
    try('PERSIST', settings)
  end
  write_settings(settings, ...)
  return 1
end

-- Whoever changes the rate cannot reach the values of other clients. So each of those names the rate that it was counted from.
local function value_of(window)
  return window.per_client and whole(window.left) .. ' ' .. whole(window.rate) or whole(window.left)
end

-- The value lasts as long as the grants do. Without one, the whole rate is left.
local function store_value(window)
  local life = call('PTTL', window.grants)
  if life == -2 then
    call('DEL', window.value)
  elseif life == -1 then
    call('SET', window.value, value_of(window))
  else
    call('SET', window.value, value_of(window), 'PX', whole(math.max(life, 1)))
  end
end

-- Returns the TTL of the keys, if they expire. The shared ones never do so before the settings: Java would not prolong
-- them, and never gets back the permits of grants that have vanished.
local function set_life(settings, window)
  local life = window.keep_alive
  if life > 0 then
    call('PEXPIRE', settings, whole(life))
  elseif window.per_client then
    -- Nobody would remove the keys of a client that has gone.
    life = window.interval
  else
    life = call('PTTL', settings)
  end
  if life > 0 then
    call('PEXPIRE', window.value, whole(life))
    call('PEXPIRE', window.grants, whole(life))
    return whole(life)
  end
end

-- Returns the settings, with the keys in use, the time, the permits left once old grants have returned, and for how long
-- the latest grant is still away.
local function open_window(settings, value, grants, own_value, own_grants)
  local window = read_settings(settings) or reject('no rate')
  window.value, window.grants = value, grants
  if window.per_client then
    window.value, window.grants = own_value, own_grants
  end
  window.time = now()
  window.score = whole(window.time)
  local edge = window.time - window.interval
  local latest = call('ZRANGE', window.grants, -1, -1, 'WITHSCORES')
  local stored, counted_from = (call('GET', window.value) or ''):match('^(%S*) ?(.*)')
  stored, counted_from = tonumber(stored), tonumber(counted_from) or window.rate
  window.left, window.busy_for = window.rate, 0
  if latest[1] then
    -- Only to check its layout.
    permits_of(latest[1])
    window.busy_for = math.max(latest[2] - edge, 0)
  end
  if window.busy_for > 0 then
    window.left = (stored or math.huge) + permits_in(call('ZRANGEBYSCORE', window.grants, '-inf', edge))
    if window.left > window.rate or counted_from ~= window.rate then
      window.left = window.rate - permits_in(call('ZRANGEBYSCORE', window.grants, '(' .. whole(edge), '+inf'))
    end
  end
  call('ZREMRANGEBYSCORE', window.grants, '-inf', edge)
  local has_changed = window.left ~= stored or counted_from ~= window.rate
  if window.busy_for > 0 and has_changed or window.busy_for == 0 and stored then
    store_value(window)
  end
  return window
end
