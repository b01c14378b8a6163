-- Draws keys that the server may evict, and returns for how many seconds each has not been used. That is no use of them.
-- ARGV: the database, or nothing for the connection's own; 'volatile' if only keys with a TTL are evicted; how many keys
-- to return; how many to draw at most.

if ARGV[1] ~= '' then
  redis.call('SELECT', ARGV[1])
end
local times, seen = {}, {}
for _ = 1, tonumber(ARGV[4]) do
  local key = redis.call('RANDOMKEY')
  if not key or #times == tonumber(ARGV[3]) then
    break
  end
  if not seen[key] and (ARGV[2] ~= 'volatile' or redis.call('PTTL', key) > 0) then
    times[#times + 1] = redis.call('OBJECT', 'IDLETIME', key) or 0
  end
  seen[key] = true
end
return times
