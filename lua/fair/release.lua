-- Ends what an id stands for: a hold, or a place in the queue.
-- KEYS: as in queue.lua.  ARGV: channel, the id as a field, the id as a waiter.
-- Returns 0, or is refused if it was no hold.

operations.release = with_queue(function(lock, queue, field, waiter)
  if on_field('HDEL', lock, field) then
    call_first(queue)
    return 0
  end
  if deadline_of(queue, waiter) then
    local was_first = first(queue) == waiter
    remove(queue, waiter)
    if was_first and call('EXISTS', lock) == 0 then
      call_first(queue)
    end
  end
  return REFUSED
end)
