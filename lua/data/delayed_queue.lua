-- The items of a delayed queue. An entry is an id and a value, each after its length, in the server's own sizes.
-- KEYS: the entries in the order of their offers, the same by due time, and the queue that they go to.

local MOVED_AT_ONCE = 100
local SEARCHED_AT_ONCE = 1000

local function value_of(entry)
  local ok, _, value = pcall(struct.unpack, 'Bc0Lc0', entry)
  return ok and value or reject('delayed queue in an unknown format')
end

function procedures.delayed_offer(keys, channel, delay, id, value)
  local entry = struct.pack('Bc0L', #id, id, #value) .. value
  local due = whole(math.ceil(microseconds() / 1000) + delay)
  execute('ZADD', keys[2], due, entry)
  execute('RPUSH', keys[1], entry)
  -- A message replaces Java's timer, so that of a later item would hold up the first. It is plain in a cluster too.
  if call('ZRANGE', keys[2], 0, 0)[1] == entry then
    try('PUBLISH', channel, due)
  end
  return 1
end

-- Moves some items that are due. Returns the milliseconds until there are more, or -1 if none is left.
function procedures.delayed_move(keys)
  local time = now()
  for moved = 0, MOVED_AT_ONCE do
    local first = execute('ZRANGE', keys[2], 0, 1, 'WITHSCORES')
    local entry, due = first[1], tonumber(first[2])
    if not entry then
      return -1
    elseif due > time or moved == MOVED_AT_ONCE then
      return math.max(due - time, 0)
    end
    -- First, so that a refusal loses nothing.
    execute('RPUSH', keys[3], value_of(entry))
    call('ZREM', keys[2], entry)
    call('LREM', keys[1], 1, entry)
    if not first[3] then
      return -1
    end
  end
end

-- Looks for a value in the page that ends before the index `stop`, or in the last page if that is -1. Pages go from the end to
-- the start, since an entry's index only ever falls. Returns -1 if it was found, and else where the page began.
function procedures.delayed_find(keys, value, stop, action)
  stop = math.min(stop == '-1' and math.huge or tonumber(stop), execute('LLEN', keys[1]))
  local start = math.max(stop - SEARCHED_AT_ONCE, 0)
  for _, entry in ipairs(call('LRANGE', keys[1], start, stop - 1)) do
    if value_of(entry) == value then
      if action == 'remove' then
        call('ZREM', keys[2], entry)
        call('LREM', keys[1], -1, entry)
      end
      return -1
    end
  end
  return start
end
