-- Describes a lock of any kind, and writes nothing.
-- KEYS: lock, the fair lock's queue.
-- Returns {'data', PTTL, length of the queue, '1' for a read/write lock or else '0', field, count, field, count...}.

operations.describe = function(lock, queue)
  local reply = { 'data', call('PTTL', lock), whole(tonumber(try('LLEN', queue)) or 0), '0' }
  if reply[2] == -2 then
    return reply
  end
  local found = foreign_data(lock)
  if found and found[2] ~= 'read-write lock' then
    return found
  elseif found then
    reply[4] = '1'
  end
  -- Other data may have a field `mode` too, and be large, so it is read in pages.
  local cursor = '0'
  repeat
    local page = call('HSCAN', lock, cursor)
    local entries = page[2]
    cursor = page[1]
    check_holders(entries)
    for index = 1, #entries, 2 do
      if entries[index] ~= 'mode' then
        reply[#reply + 1] = entries[index]
        reply[#reply + 1] = entries[index + 1]
      end
    end
  until cursor == '0'
  return reply
end
