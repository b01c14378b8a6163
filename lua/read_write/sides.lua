-- The operations on one side, whoever holds it.
-- KEYS and first ARGV: as in common.lua. The last ARGV is 'read' or 'write'.
-- Both return the hash's PTTL, or are refused if that side is free.

operations.inspect = with_keys({}, function(room, side)
  local mode = mode_of(room)
  local held = mode == side or mode == 'write' and call('HLEN', room.lock) > 2
  return held and call('PTTL', room.lock) or REFUSED
end)

operations.force = with_keys({ 'readers' }, function(room, side)
  if mode_of(room) ~= side then
    return REFUSED
  end
  check_holders(call('HGETALL', room.lock))
  local left = call('PTTL', room.lock)
  for _, field in ipairs(call('HKEYS', room.lock)) do
    drop_holds(room, field, 1)
  end
  call('DEL', room.lock)
  admit_readers(room)
  return left
end)
