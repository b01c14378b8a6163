-- Gives back what an attempt took, or stops it from taking anything if it has yet to arrive.
-- KEYS: counter, request.  ARGV: life of the request, channel.
-- Returns 0.

function operations.undo(counter, request, life, channel)
  local taken = call('GET', request)
  if (tonumber(taken) or 0) > 0 then
    add_permits(counter, channel, taken)
  end
  call('SET', request, 'undone', 'PX', life)
  return 0
end
