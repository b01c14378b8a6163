-- Takes permits out of the present interval.
-- KEYS: as in common.lua.  ARGV: the grant's id, permits.
-- Returns 0, followed by the interval if the keys expire and so can be evicted like a lock.
-- Or it is refused with the time until the oldest grant returns.

function operations.take(settings, value, grants, own_value, own_grants, id, permits)
  local window = open_window(settings, value, grants, own_value, own_grants)
  permits = tonumber(permits)
  if permits > window.rate then
    reject('above the rate')
  end
  local grant, reply = '\16' .. from_hex(id) .. struct.pack('I', permits), 0
  if call('ZSCORE', window.grants, grant) then
    -- This command has run before.
    call('SET', window.value, whole(window.left))
  elseif window.left < permits then
    local oldest = call('ZRANGE', window.grants, 0, 0, 'WITHSCORES')[2]
    reply = { 'refused', oldest + window.interval - window.time }
  else
    call('ZADD', window.grants, window.time, grant)
    call('SET', window.value, whole(window.left - permits))
  end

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
    return reply == 0 and { 'list', 0, window.interval } or reply
  end
  return reply
end
