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

-- What an operation has found out that the next can use, if that is the same operation on the same key. It is emptied
-- before any other. Whatever `row.finish` does is done then, once, and may fail.
local row = {}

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

-- The reply for an operation that raised this error.
local function describe_error(raised)
  local is_table = type(raised) == 'table'
  return is_table and raised.foreign and { 'foreign', raised.foreign } or { 'failed', is_table and raised.err or tostring(raised) }
end

-- For an id of 32 digits.
local function from_hex(id)
  local a, b, c, d = id:sub(1, 8), id:sub(9, 16), id:sub(17, 24), id:sub(25)
  return struct.pack('>I4I4I4I4', tonumber(a, 16), tonumber(b, 16), tonumber(c, 16), tonumber(d, 16))
end
