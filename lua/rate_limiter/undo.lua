-- Gives back a grant that nobody collected. One that is not among the latest returns with its interval.
-- KEYS: as in common.lua.  ARGV: the grant's id.
-- Returns 0, or is refused if it was not found.

function operations.undo(settings, value, grants, own_value, own_grants, id)
  if call('EXISTS', settings) == 0 then
    return REFUSED
  end
  local window, start = open_window(settings, value, grants, own_value, own_grants), '\16' .. from_hex(id)
  for _, grant in ipairs(call('ZRANGE', window.grants, -256, -1)) do
    if grant:sub(1, #start) == start then
      call('ZREM', window.grants, grant)
      call('SET', window.value, whole(math.min(window.left + permits_in({ grant }), window.rate)), 'KEEPTTL')
      return 0
    end
  end
  return REFUSED
end
