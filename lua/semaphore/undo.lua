-- Gives back what an attempt took, or stops it from taking anything if it has yet to arrive.
-- KEYS: counter, records.  ARGV: terms, channel, and what the client knows it to have taken, for a record that was evicted.
-- Returns 0.

function operations.undo(counter, records, terms, channel, known)
  return with_record(records, terms, function(taken, record)
    ignore_memory_limit(records)
    taken = taken or known
    if taken ~= '0' then
      add_permits(counter, channel, taken)
    end
    record('0')
    return 0
  end)
end
