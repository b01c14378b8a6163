-- Takes permits, and records how many.
-- KEYS: counter, records.  ARGV: terms, permits.
-- Returns 0, or is refused if there are too few or the attempt has been undone.

function operations.take(counter, records, terms, permits)
  return with_record(records, terms, function(taken, record)
    if taken then
      -- This command has run before, or its undo has.
      ignore_memory_limit(records)
    elseif count_at(counter) < tonumber(permits) then
      return REFUSED
    else
      call('DECRBY', counter, permits)
    end
    record(taken or permits)
    return taken == '0' and REFUSED or 0
  end)
end
