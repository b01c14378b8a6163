-- Keeps the place of a waiter that does not ask for the lock yet.
-- KEYS: as in queue.lua.  ARGV: channel, waiter, and for `refresh` the time since the last.
-- Returns 0.

operations.join = with_queue(function(_, queue, waiter)
  join(queue, waiter)
  return 0
end)

-- It adds no entry, since it may arrive after the waiter's grant.
operations.refresh = with_queue(function(_, queue, waiter, elapsed)
  local deadline = deadline_of(queue, waiter)
  if deadline then
    call('ZADD', queue.deadlines, math.max(deadline + elapsed, now() + ALLOWANCE), waiter)
    local last = keep_for_java(queue)
    if last then
      expire_at(queue, deadline_of(queue, last) or 0)
    end
  end
  return 0
end)
