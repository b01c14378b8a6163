-- Takes permits, and notes how many under the attempt's id.
-- KEYS: counter, request.  ARGV: life of the request, permits.
-- Returns 0, or is refused if there are too few or the attempt has been undone.

function operations.take(counter, request, life, permits)
  local taken = call('GET', request)
  if taken == 'undone' then
    return REFUSED
  elseif taken then
    -- This command has run before.
    rewrite_ttl(request, life)
    return 0
  end
  if count_at(counter) < tonumber(permits) then
    return REFUSED
  end
  call('DECRBY', counter, permits)
  call('SET', request, permits, 'PX', life)
  return 0
end
