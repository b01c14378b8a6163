-- Reads or changes a cell: a key's value, or one field of its hash.
-- KEYS: key, the highest fencing token that it has seen.
-- ARGV: 'string' or 'hash', the field, and what each function names. An empty token or ttl is none.
-- Returns {'data', number, contents...}, as the type `Access` describes.

local STALE = { 'data', -1 }

-- Makes an operation that leaves a key of another type alone.
local function on_shape(operation)
  return function(key, fence, shape, ...)
    local kind = call('TYPE', key).ok
    if kind ~= 'none' and kind ~= shape then
      reject(kind)
    end
    return operation(key, fence, shape == 'hash', ...)
  end
end

local function content_of(key, is_map, field)
  if is_map then
    return call('HGET', key, field)
  end
  return call('GET', key)
end

-- Tokens are compared as text, because Lua's numbers cannot hold every 64-bit integer.
local function passes(fence, token)
  if token == '' then
    return true
  end
  local highest = call('GET', fence) or ''
  if #token < #highest or #token == #highest and token < highest then
    return false
  end
  if token ~= highest then
    call('SET', fence, token)
  end
  return true
end

operations.read = on_shape(function(key, fence, is_map, field, token)
  if not passes(fence, token) then
    return STALE
  end
  return { 'data', 0, content_of(key, is_map, field) or nil }
end)

-- `action` is 'set' or 'delete', and `fetch` is '1' if the former content is wanted.
operations.write = on_shape(function(key, fence, is_map, field, token, action, value, ttl, when, expected, fetch)
  if not passes(fence, token) then
    return STALE
  end
  local former = content_of(key, is_map, field)
  local allowed = when == 'always'
    or when == 'present' and former
    or (when == 'absent' or when == 'equal or absent') and not former
    or (when == 'equal' or when == 'equal or absent') and former == expected
  if allowed and action == 'delete' and is_map then
    call('HDEL', key, field)
  elseif allowed and action == 'delete' then
    call('DEL', key)
  elseif allowed and is_map then
    call('HSET', key, field, value)
  elseif allowed and ttl ~= '' then
    call('SET', key, value, 'PX', ttl)
  elseif allowed then
    call('SET', key, value)
  end
  return { 'data', allowed and 1 or 0, former and (fetch == '1' and former or '') or nil }
end)

operations.add = on_shape(function(key, _, is_map, field, amount)
  local sum = is_map and try('HINCRBY', key, field, amount) or try('INCRBY', key, amount)
  if type(sum) == 'table' and (sum.err:find('integer', 1, true) or sum.err:find('overflow', 1, true)) then
    reject('not a number')
  elseif type(sum) == 'table' then
    error(sum)
  end
  return { 'data', content_of(key, is_map, field) }
end)
