-- Makes changes harmless to repeat. src/backend/redis/requests.rs describes how.
-- `records` is one client's hash for one object, with "<serial> <result>" for each slot.
-- `terms` is "<slot> <serial> <earliest time> <latest time> <deadline>".

-- Calls `run` with the request's earlier result, if it has one, and a function that records a new one.
-- A request that comes outside its times, or after a later one of its slot, is answered with {'clock', the time}.
local function with_record(records, terms, run)
  local slot, serial, earliest, latest, deadline = terms:match('(%d+) (%d+) (%d+) (%d+) (%d+)')
  local time = now()
  local last, result = (call('HGET', records, slot) or '0 '):match('(%d+) (.*)')
  if time < tonumber(earliest) or time > tonumber(latest) or tonumber(last) > tonumber(serial) then
    return { 'clock', time }
  end
  return run(last == serial and result, function(new_result)
    call('HSET', records, slot, serial .. ' ' .. new_result)
    keep_at_least(records, math.max(deadline - time, 0) + 1)
  end)
end

-- Makes an operation of a change that returns a number. A full server runs it too, unless it `creates` an object.
-- KEYS: records, after the change's own.  ARGV: terms, before the change's own.
-- The key comes last, since the first key of an operation picks its server.
local function once(own_keys, change, creates)
  return function(...)
    local inputs = { ... }
    local records, terms = table.remove(inputs, own_keys + 1), table.remove(inputs, own_keys + 1)
    return with_record(records, terms, function(result, record)
      if result or not creates then
        ignore_memory_limit(records)
      end
      result = result or whole(change(unpack(inputs)))
      record(result)
      return result
    end)
  end
end
