-- Takes a free lock that nobody has waited longer for, and otherwise queues the waiter, if there is one.
-- KEYS: as in queue.lua.  ARGV: channel, field, ttl, waiter or '', the longest sleep behind other waiters.
-- Returns 0, or is refused with the time to sleep.

local function same_client(one, other)
  return other ~= '' and one:match('^[^:]*') == other:match('^[^:]*')
end

-- Returns the first waiter that still counts, and how long it has left if it is another client's.
local function evict_absent(queue, waiter)
  local head = first(queue)
  if not head or same_client(head, waiter) then
    return head
  end
  local left = time_to_claim(queue, head)
  if left == PATIENCE or left <= 0 then
    local heard = wake(queue, head)
    if left <= 0 or not heard and (deadline_of(queue, head) or 0) <= now() then
      repeat
        remove(queue, head)
        head = first(queue)
        if not head or same_client(head, waiter) then
          return head
        end
      until wake(queue, head)
      left = time_to_claim(queue, head)
    end
  end
  return head, left
end

-- A client serves its waiters in its own order, so the one that asks trades places with the first.
-- Its first attempt has no place to trade, and may have been overtaken by the entry of the next.
local function leave_as(queue, head, waiter)
  local deadline = head ~= waiter and deadline_of(queue, waiter)
  if head ~= waiter and not deadline then
    local is_new = math.abs((deadline_of(queue, head) or 0) - ALLOWANCE - now()) < 1000
    if is_new or wake(queue, head) then
      return
    end
  end
  remove(queue, head)
  if deadline then
    call('LINSERT', queue.list, 'BEFORE', waiter, head)
    call('ZADD', queue.deadlines, deadline, head)
    remove(queue, waiter)
  end
end

local function take_in_turn(lock, queue, field, ttl, waiter, recheck)
  local reply
  if call('EXISTS', lock) == 0 then
    local head, left = evict_absent(queue, waiter)
    if left then
      reply = { 'refused', left }
    else
      call('DEL', queue.unclaimed)
      if head then
        leave_as(queue, head, waiter)
      end
    end
  end
  reply = reply or take(lock, nil, field, ttl)
  if waiter ~= '' and type(reply) == 'table' and reply[1] == 'refused' then
    join(queue, waiter)
    -- Only the first waiter is told of a release, and it may be dead.
    if not same_client(first(queue) or '', waiter) and (reply[2] < 0 or reply[2] > tonumber(recheck)) then
      reply[2] = tonumber(recheck)
    end
  end
  return reply
end

operations.take = with_queue(take_in_turn)

-- Releases a hold, and then makes an attempt for a waiter of the same client.
-- ARGV: channel, the field that holds, and then as for `take`.
-- Returns 0, or {'list', 0, the time to sleep} if it is another client's turn. It is refused if the hold is gone.
operations.hand_over = with_queue(function(lock, queue, holder, field, ttl, waiter, recheck)
  if not on_field('HDEL', lock, holder) then
    return REFUSED
  end
  call('DEL', queue.unclaimed)
  local reply = take_in_turn(lock, queue, field, ttl, waiter, recheck)
  return reply == 0 and 0 or { 'list', 0, reply[2] }
end)
