-- Goes in front of a script, and fails its commands on keys that are not in KEYS.

local function checked(run, refuse)
  local declared = {}
  for _, key in ipairs(KEYS) do
    declared[key] = true
  end
  return function(command, ...)
    local keys = (command == 'DEL' or command == 'EXISTS') and { ... } or { (...) }
    for _, key in ipairs(command:find('PUBLISH') and {} or keys) do
      if not declared[key] then
        return refuse({ err = 'ERR script tried accessing undeclared key' })
      end
    end
    return run(command, ...)
  end
end
