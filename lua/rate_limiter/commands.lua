-- Reads or changes the settings.
-- KEYS: as in common.lua.  ARGV: rate, interval and type, where they are set.

function operations.count(...)
  return open_window(...).left
end

function operations.rate(settings)
  local found = read_settings(settings)
  return found and { 'list', found.rate, found.interval, found.per_client and 1 or 0 } or REFUSED
end

local function set_rate(settings, value, grants, own_value, own_grants, rate, interval, kind)
  read_settings(settings)
  call('DEL', value, grants, own_value, own_grants)
  call('HSET', settings, 'rate', rate, 'interval', interval, 'type', kind, 'keepAliveTime', '0')
  return 1
end

operations.set_rate = once(5, set_rate, true)

operations.try_set_rate = once(5, function(settings, ...)
  return read_settings(settings) and 0 or set_rate(settings, ...)
end, true)

operations.delete = once(5, function(settings, value, grants, own_value, own_grants)
  read_settings(settings)
  call('DEL', value, grants, own_value, own_grants)
  return call('DEL', settings)
end)
