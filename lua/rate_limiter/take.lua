-- Takes permits out of the present interval.
-- KEYS: as in common.lua.  ARGV: the grant's id, permits.
-- Returns 0, followed by the interval if the keys expire and so can be evicted like a lock.
-- Or it is refused with the time until the oldest grant returns.

-- Returns the TTL of the keys, if they expire.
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

function operations.take(settings, value, grants, own_value, own_grants, id, permits)
  local is_first = not row.window
  local window = row.window or open_window(settings, value, grants, own_value, own_grants)
  permits = tonumber(permits)
  if permits > window.rate then
    reject('above the rate')
  end
  local grant, reply = '\16' .. from_hex(id) .. struct.pack('I', permits), 0
  if window.left >= permits and call('ZADD', window.grants, 'NX', window.score, grant) == 1 then
    window.left = window.left - permits
  elseif not call('ZSCORE', window.grants, grant) then
    local oldest = call('ZRANGE', window.grants, 0, 0, 'WITHSCORES')[2]
    reply = { 'refused', oldest + window.interval - window.time }
  end
  -- A command that has run before writes too.
  if reply == 0 and window.life then
    call('SET', window.value, whole(window.left), 'PX', window.life)
  elseif reply == 0 then
    call('SET', window.value, whole(window.left))
  end
  row.window = window
  if is_first then
    window.life = set_life(settings, window)
  end
  return reply == 0 and window.life and { 'list', 0, window.interval } or reply
end
