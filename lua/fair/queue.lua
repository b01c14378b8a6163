-- The fair lock is the ordinary hash, a list of waiters, and their deadlines. Every operation has the same
-- KEYS: lock, queue, deadlines, unclaimed. Its first ARGV is the channel, to which a waiter's name is added.
--
-- Our waiters have negative numbers in their names. We evict by who listens, and keep deadlines for Java.

-- How long Java waits for one of our waiters that has stopped refreshing its deadline.
local ALLOWANCE = 60000
-- Each grant to a Java waiter takes this off every deadline.
local JAVA_ALLOWANCE = 300000
-- How long the first waiter may leave a free lock unclaimed.
local PATIENCE = 5000

local function with_queue(operation)
  return function(lock, queue, deadlines, unclaimed, channel, ...)
    return operation(lock, { list = queue, deadlines = deadlines, unclaimed = unclaimed, channel = channel }, ...)
  end
end

local function first(queue)
  return call('LINDEX', queue.list, 0)
end

local function deadline_of(queue, waiter)
  return tonumber(call('ZSCORE', queue.deadlines, waiter))
end

-- Says whether anyone heard it.
local function wake(queue, waiter)
  return publish(queue.channel .. ':' .. waiter, '0') > 0
end

local function is_javas(waiter)
  return waiter and not waiter:find(':%-%d+$')
end

-- The list goes first, since Java never evicts an entry that has no deadline.
local function expire_at(queue, deadline)
  local ttl = whole(math.max(deadline - now(), ALLOWANCE))
  call('PEXPIRE', queue.list, ttl)
  call('PEXPIRE', queue.deadlines, ttl)
end

-- Java never prolongs the keys, so they lose their TTL once one of its waiters is seen to be the last. Returns any other.
local function keep_for_java(queue, leaving)
  local last = call('LINDEX', queue.list, -1)
  if last == leaving then
    last = call('LINDEX', queue.list, -2)
  end
  if not is_javas(last) then
    return last
  end
  try('PERSIST', queue.list)
  try('PERSIST', queue.deadlines)
end

local function join(queue, waiter)
  if deadline_of(queue, waiter) then
    return
  end
  local last, deadline = call('LINDEX', queue.list, -1), now() + ALLOWANCE
  if is_javas(last) then
    deadline = deadline + JAVA_ALLOWANCE * call('LLEN', queue.list)
  end
  deadline = math.max(deadline, last and deadline_of(queue, last) or 0)
  call('ZADD', queue.deadlines, deadline, waiter)
  call('RPUSH', queue.list, waiter)
  expire_at(queue, deadline)
end

local function remove(queue, waiter)
  keep_for_java(queue, waiter)
  call('LREM', queue.list, 1, waiter)
  call('ZREM', queue.deadlines, waiter)
end

-- How much longer the free lock waits for `head`. A Java thread has the same name each time that it queues,
-- so its deadline tells one stay from the next.
local function time_to_claim(queue, head)
  local stay, time = head .. ' ' .. whole(deadline_of(queue, head) or 0), now()
  local since = call('HGET', queue.unclaimed, stay)
  if not since then
    since = time
    call('DEL', queue.unclaimed)
    call('HSET', queue.unclaimed, stay, whole(since))
    call('PEXPIRE', queue.unclaimed, JAVA_ALLOWANCE)
  end
  return since + PATIENCE - time
end

-- For a lock that has become free. It never fails, since the release before it stands. A waiter that it misses asks
-- again by itself.
local function call_first(queue)
  pcall(function()
    local head = first(queue)
    call('DEL', queue.unclaimed)
    if head and not wake(queue, head) then
      time_to_claim(queue, head)
    end
  end)
end
