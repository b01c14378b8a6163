-- The start of the script of every object but the ordinary lock. Such a script is a file of `publish`,
-- lock/common.lua, this file, the files that the object lists in src/backend/redis, and batch.lua.
--
-- Each operation is an entry of `operations`. It is called with its KEYS and then its ARGV, and replies as
-- lock/common.lua describes, or with {'list', numbers...} or {'data', replies...}.
-- Times are milliseconds on the server's clock.
--
-- A node that is giving its slot away fails any command on a missing key, and keeps the writes before it. So an
-- operation that may empty a key does all that it must before it names that key again.

local operations = {}
local REFUSED = { 'refused', -1 }

local function now()
  return math.floor(microseconds() / 1000)
end

local function keep_at_least(key, ttl)
  if call('PTTL', key) < tonumber(ttl) then
    call('PEXPIRE', key, whole(ttl))
  end
end

-- Ends the operation, which must not have written yet.
local function reject(what)
  error({ foreign = what })
end

local function from_hex(text)
  return (text:gsub('..', function(pair)
    return string.char(tonumber(pair, 16))
  end))
end
