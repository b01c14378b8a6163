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

-- A grant is the length of its id, the id, and its permits.
local function permits_in(grants)
  local sum = 0
  for _, grant in ipairs(grants) do
    sum = sum + struct.unpack('I', grant, grant:byte(1) + 2)
  end
  return sum
end

-- Returns the settings, with the keys in use, the time, and the permits left once old grants have returned.
local function open_window(settings, value, grants, own_value, own_grants)
  local window = read_settings(settings) or reject('no rate')
  window.value, window.grants = value, grants
  if window.per_client then
    window.value, window.grants = own_value, own_grants
  end
  window.time = now()
  window.score = whole(window.time)
  local edge = window.time - window.interval
  local stored = tonumber(call('GET', window.value)) or window.rate
  local left = stored + permits_in(call('ZRANGEBYSCORE', window.grants, '-inf', edge))
  call('ZREMRANGEBYSCORE', window.grants, '-inf', edge)
  if left > window.rate or call('EXISTS', window.grants) == 0 then
    left = window.rate - permits_in(call('ZRANGE', window.grants, 0, -1))
  end
  if left ~= stored then
    call('SET', window.value, whole(left), 'KEEPTTL')
  end
  window.left = left
  return window
end
