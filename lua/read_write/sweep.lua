-- Removes dead readers on a server that refuses undeclared keys, in two calls: one names the keys, and the next
-- declares them.

-- How many readers one sweep looks at, and the most keys that it declares.
local SWEPT_READERS, SWEPT_KEYS = 128, 4096

-- KEYS and ARGV: as in common.lua.
-- Returns {'data', the hold keys of some readers...}.
operations.hold_keys = with_keys({}, function(room)
  local reply = { 'data' }
  local sample = mode_of(room) == 'read' and random_fields(room.lock, SWEPT_READERS) or {}
  for index = 1, #sample, 2 do
    for level = 1, math.min(tonumber(sample[index + 1]) or 0, SWEPT_KEYS - 1 - #reply) do
      reply[#reply + 1] = hold_key(room, sample[index], level)
    end
  end
  return reply
end)

-- KEYS: lock, any number of hold keys.  ARGV: as in common.lua.
-- Returns {'data'}.
function operations.sweep(lock, ...)
  local channel, prefix = select(-2, ...)
  local room = { lock = lock, channel = channel, prefix = prefix }
  if mode_of(room) == 'read' then
    local entries = call('HGETALL', lock)
    check_holders(entries)
    for index = 1, #entries, 2 do
      time_of_reader(room, entries[index], entries[index + 1])
    end
    fit_and_wake(room)
  end
  return { 'data' }
end
