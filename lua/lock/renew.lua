-- Confirms a hold, makes it last at least ttl, and stores its re-entry count unless that is 0.
-- KEYS: lock, counter if it needs a token.  ARGV: field, ttl, count.
-- DONE with the token, or REFUSED if the hold is gone.

width.renew = 3
function operation.renew(lock, counter, field, ttl, count)
  if not on_field('HEXISTS', lock, field) then
    return REFUSED, 0
  end
  local token = 0
  if counter then
    token = next_token(counter)
    if not token then
      return FOREIGN, 'counter'
    end
  end
  if ttl ~= '0' and call('PTTL', lock) < tonumber(ttl) then
    call('PEXPIRE', lock, ttl)
  end
  if count ~= '0' then
    call('HSET', lock, field, count)
  end
  return DONE, token
end
