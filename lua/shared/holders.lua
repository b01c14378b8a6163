-- Rejects a hash unless these of its fields, each followed by its value, are a lock's: `mode`, or a holder's count.
local function check_holders(entries)
  for index = 1, #entries, 2 do
    local field, count = entries[index], entries[index + 1]
    local owner = field:gsub(':write$', '')
    if field ~= 'mode' and not (owner:find('^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$') and count:find('^%d+$')) then
      reject('hash')
    end
  end
end
