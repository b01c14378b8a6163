-- Reads a fenced lock's counter.
-- KEYS: lock, counter.
-- Returns {'data', the last token or '0'}.

operations.token = function(_, counter)
  local kind = call('TYPE', counter).ok
  local last = kind == 'none' and '0' or kind == 'string' and call('GET', counter)
  return last and #last < 20 and last:find('^%d+$') and { 'data', last } or { 'foreign', 'counter' }
end
