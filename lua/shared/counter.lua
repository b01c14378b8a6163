-- What the objects share whose key is a number: the semaphores and the latch.

-- Returns the number, and whether the key exists.
local function count_at(counter)
  local kind = call('TYPE', counter).ok
  if kind == 'none' then
    return 0, false
  end
  local text = kind == 'string' and call('GET', counter)
  if not (text and #text < 16 and (text == '0' or text:find('^%-?[1-9]%d*$'))) then
    reject(kind)
  end
  return tonumber(text), true
end

-- Java wakes that many waiters, and cannot read a negative number. Returns the number of listeners.
local function announce(channel, permits)
  return permits > 0 and publish(channel, whole(permits)) or 0
end

-- Returns the new number, and that of the listeners.
local function add_permits(counter, channel, amount)
  count_at(counter)
  local permits = call('INCRBY', counter, amount)
  return permits, announce(channel, permits)
end

local function try_set_permits(counter, channel, permits)
  if select(2, count_at(counter)) then
    return 0
  end
  add_permits(counter, channel, permits)
  return 1
end
