-- Takes permits out of the present interval.
-- KEYS: as in common.lua.  ARGV: the grant's id, permits, and the settings for a limiter that has none, if it is to get them.
-- Returns the interval, after which the records are to be swept. If the keys expire, and so can be evicted like a lock, it
-- lists 0 and the interval instead. Or it is refused with the time until enough permits have returned.

local function time_until_free(window, permits)
  local missing, since = permits - window.left, window.time
  local oldest = call('ZRANGE', window.grants, 0, whole(missing - 1), 'WITHSCORES')
  for index = 1, #oldest, 2 do
    missing, since = missing - permits_of(oldest[index]), oldest[index + 1]
    if missing <= 0 then
      break
    end
  end
  return math.ceil(since + window.interval - window.time)
end

function operations.take(settings, value, grants, own_value, own_grants, id, permits, ...)
  local is_first = not row.window
  if is_first and ... and not read_settings(settings) then
    set_rate(settings, value, grants, own_value, own_grants, ...)
  end
  local window = row.window or open_window(settings, value, grants, own_value, own_grants)
  permits = tonumber(permits)
  if permits > window.rate then
    reject('above the rate')
  end
  local grant, refusal = new_grant(mark_of(id), permits), nil
  if window.left >= permits and call('ZADD', window.grants, 'NX', window.score, grant) == 1 then
    window.left = window.left - permits
  elseif not call('ZSCORE', window.grants, grant) then
    refusal = { 'refused', time_until_free(window, permits) }
    -- A waiter must ask again before the limiter expires. A call that brings the settings does not wait.
    if window.keep_alive > 0 and not ... then
      refusal[2] = math.min(refusal[2], math.ceil(window.keep_alive / 2))
    end
  end
  -- A command that has run before writes too.
  if not refusal and window.life then
    call('SET', window.value, value_of(window), 'PX', window.life)
  elseif not refusal then
    call('SET', window.value, value_of(window))
  end
  row.window = window
  if is_first then
    window.life = set_life(settings, window)
  end
  return refusal or window.life and { 'list', 0, window.interval } or window.interval
end
