-- Goes in front of a script, and fails the commands and options that came after Redis 5.

local function checked(run, refuse)
  local newer = {}
  for word in ('HRANDFIELD ZRANDMEMBER ZMSCORE GETDEL GETEX LMOVE LPOS COPY PEXPIRETIME KEEPTTL PXAT GT LT BYSCORE REV'):gmatch('%S+') do
    newer[word] = true
  end
  return function(...)
    for _, word in ipairs({ ... }) do
      if newer[word] then
        return refuse({ err = 'ERR Redis 5 has no ' .. word })
      end
    end
    return run(...)
  end
end
