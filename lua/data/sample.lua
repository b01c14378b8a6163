-- A first look at a collection, which ends an operation if another codec or object may have written it. The client then judges
-- the sample. So the usual case needs no round trip of its own.

-- What the formats of Kryo, Java serialization and Jackson begin with, or '' for anything else.
local function marker(bytes)
  return bytes:match('^{"@') or bytes:match('^[\1-\10\172"%[{]') or ''
end

-- Some fields, each followed by its value. Redis has HRANDFIELD only from version 6.2.
local function some_entries(hash)
  local entries, cursor = try('HRANDFIELD', hash, '3', 'WITHVALUES'), nil
  while entries.err or cursor and cursor ~= '0' and not entries[1] do
    local page = try('HSCAN', hash, cursor or '0', 'COUNT', '3')
    if page.err then
      return page
    end
    cursor, entries = page[1], page[2]
  end
  return entries
end

-- `collection` is 'map', 'cache', 'set' or 'sorted set'. `passing` says which members look right: 'any', 'none', or those
-- 'alike' to `own`, which is the start of one that the caller has encoded.
-- Returns 0 if it is empty, 1 if it looks right or cannot be sampled, and else the sample.
function procedures.sample(keys, collection, passing, own)
  local has_values = collection == 'map' or collection == 'cache'
  local sample = has_values and some_entries(keys[1])
    or collection == 'set' and try('SRANDMEMBER', keys[1], '3')
    or try('ZRANGE', keys[1], '0', '2')
  if sample.err then
    return sample.err:find('WRONGTYPE', 1, true) and 0 or 1
  elseif not sample[1] then
    return 0
  end
  for index = 1, math.min(#sample, 6), has_values and 2 or 1 do
    local has_shape = not has_values or (unpack_cached(sample[index + 1]) ~= nil) == (collection == 'cache')
    if has_shape and (passing == 'any' or passing == 'alike' and marker(own) == marker(sample[index])) then
      return 1
    end
  end
  return { unpack(sample, 1, math.min(#sample, 6)) }, true
end
