-- Adds the operations on the TTL of a whole object. Its operations have `own_keys` keys, of which the first `expiring`
-- share the TTL. `check` rejects a main key that holds other data.
--
-- The last ARGV of `expire`: '1' if a key with no TTL qualifies, the lowest and the highest TTL that do, the command, and
-- its time or ''.

local function add_expiry(own_keys, expiring, check)
  function operations.ttl(main)
    check(main)
    return call('PTTL', main)
  end

  operations.expire = once(own_keys, function(...)
    local keys, endless, lowest, highest, command, time = { ... }, select(-5, ...)
    local left = operations.ttl(keys[1])
    if not (left == -1 and endless == '1' or tonumber(lowest) <= left and left <= tonumber(highest)) then
      return 0
    end
    for index = 1, expiring do
      call(command, keys[index], unpack(time ~= '' and { time } or {}))
    end
    return 1
  end)
end
