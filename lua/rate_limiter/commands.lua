-- Reads or changes the settings.
-- KEYS: as in common.lua.  ARGV: rate, interval, type and keep-alive time or 0, where they are set.

function operations.count(...)
  return open_window(...).left
end

-- Removes the records once all grants have returned. Otherwise it returns the time until they will have.
function operations.sweep(...)
  return open_window(...).busy_for
end

function operations.rate(settings)
  local found = read_settings(settings)
  return found and { 'list', found.rate, found.interval, found.per_client and 1 or 0, found.keep_alive } or REFUSED
end

operations.set_rate = once(5, set_rate, true)

operations.try_set_rate = once(5, function(settings, ...)
  return read_settings(settings) and 0 or set_rate(settings, ...)
end, true)

operations.update_rate = once(5, function(settings, value, grants, own_value, own_grants, rate, interval, kind, keep_alive)
  local former = read_settings(settings)
  if not former then
    return 0
  elseif keep_alive == '0' and former.keep_alive > 0 then
    keep_alive = whole(math.max(former.keep_alive, tonumber(interval)))
  end
  if former.per_client ~= (kind == '1') then
    return set_rate(settings, value, grants, own_value, own_grants, rate, interval, kind, keep_alive)
  end
  local window = open_window(settings, value, grants, own_value, own_grants)
  write_settings(settings, rate, interval, kind, keep_alive)
  window.left = window.left + rate - window.rate
  window.rate, window.interval, window.keep_alive = tonumber(rate), tonumber(interval), tonumber(keep_alive)
  store_value(window)
  set_life(settings, window)
  return 1
end)

operations.delete = once(5, function(settings, value, grants, own_value, own_grants)
  read_settings(settings)
  call('DEL', value, grants, own_value, own_grants)
  return call('DEL', settings)
end)

-- The keys of one client expire by themselves.
add_expiry(5, 3, read_settings)
