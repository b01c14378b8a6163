-- Returns the random id of the server's process, or nothing if the server does not tell it.
-- KEYS: any one, which only picks the server.

local info = redis.pcall('INFO', 'server')
return type(info) == 'string' and info:match('run_id:(%x+)')
