-- The hash of a group lock. A held value has three fields, which begin with its digest: the digest itself, whose value
-- is the owner, `<digest>:<owner>:lock_count` and `<digest>:<owner>:expire_time`. The key's TTL is never shortened.

local DIGEST_LENGTH = 22
-- A take adds three fields and looks at this many, so dead entries go faster than they can come.
local SAMPLE_SIZE = 12
-- Java writes expiries by its own clock. If that is slow, a sweep must not take a live holder for a dead one.
local SWEEP_AFTER = 60000

local function expiry_field(digest, owner)
  return digest .. ':' .. owner .. ':expire_time'
end

local function count_field(digest, owner)
  return digest .. ':' .. owner .. ':lock_count'
end

-- Returns a few fields, each followed by its value, from the place that any number picks. It rejects other data,
-- which a take would give a TTL.
local function sample(group, place)
  local kind = call('TYPE', group).ok
  if kind == 'none' then
    return {}
  elseif kind ~= 'hash' or call('PTTL', group) == -1 then
    reject(kind)
  end
  local page = { place, {} }
  repeat
    page = call('HSCAN', group, page[1], 'COUNT', SAMPLE_SIZE)
  until page[2][1]
  local entries = page[2]
  for index = 1, #entries, 2 do
    local digest, rest = entries[index]:match('^([%w+/]*)(.*)$')
    if #digest ~= DIGEST_LENGTH or not (rest == '' or rest:find('^:.+:lock_count$') or rest:find('^:.+:expire_time$')) then
      reject('hash')
    end
  end
  return entries
end

-- A value's owner, if it has one, and the time that it has left, if that is any.
local function holder(group, digest, time)
  local owner = try('HGET', group, digest)
  if type(owner) == 'table' then
    -- A key of another type has no holders.
    return not owner.err:find('WRONGTYPE', 1, true) and error(owner)
  end
  local expiry = owner and tonumber(call('HGET', group, expiry_field(digest, owner)))
  return owner, expiry and expiry > time and expiry - time
end

-- Removes what an owner has left for a value, which may have a new owner by now.
local function remove(group, digest, owner)
  local fields = { expiry_field(digest, owner), count_field(digest, owner) }
  fields[3] = call('HGET', group, digest) == owner and digest or nil
  call('HDEL', group, unpack(fields))
end

-- Makes `owner` the holder of a value, in place of `former` if there is one.
local function enter(group, digest, owner, former, time, ttl)
  call('HSET', group, digest, owner, count_field(digest, owner), '1', expiry_field(digest, owner), whole(time + ttl))
  keep_at_least(group, ttl)
  if former and former ~= owner then
    remove(group, digest, former)
  end
end

-- Removes the dead holders of a sample. They would otherwise stay for as long as anyone uses the group.
local function sweep(group, entries, time)
  for index = 1, #entries, 2 do
    local digest, owner = entries[index]:match('^([^:]+):(.+):expire_time$')
    if digest and (tonumber(entries[index + 1]) or time) < time - SWEEP_AFTER then
      remove(group, digest, owner)
    end
  end
end
