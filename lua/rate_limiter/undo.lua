-- Gives permits back before their interval is over.
-- KEYS: as in common.lua.

local function give_back(window, permits)
  window.left = math.min(window.left + permits, window.rate)
  store_value(window)
  return 0
end

-- For a grant that nobody collected. One that is not among the latest returns with its interval.
-- ARGV: the grant's id.
-- Returns 0, or is refused if it was not found.
function operations.undo(settings, value, grants, own_value, own_grants, id)
  if call('EXISTS', settings) == 0 then
    return REFUSED
  end
  local window, mark = open_window(settings, value, grants, own_value, own_grants), mark_of(id)
  for _, grant in ipairs(call('ZRANGE', window.grants, -256, -1)) do
    if mark_in(grant) == mark then
      call('ZREM', window.grants, grant)
      return give_back(window, permits_of(grant))
    end
  end
  return REFUSED
end

-- Takes them off the latest grants, so that they do not return a second time.
-- ARGV: permits.
operations.add = once(5, function(settings, value, grants, own_value, own_grants, permits)
  local window, rest = open_window(settings, value, grants, own_value, own_grants), tonumber(permits)
  while rest > 0 do
    local latest = call('ZRANGE', window.grants, -1, -1, 'WITHSCORES')
    if not latest[1] then
      break
    end
    local size = permits_of(latest[1])
    if size > rest then
      call('ZADD', window.grants, latest[2], resized(latest[1], size - rest))
    end
    call('ZREM', window.grants, latest[1])
    rest = rest - size
  end
  return give_back(window, permits)
end)
