local ok, reply = pcall(function() --[[script]]
end)
-- The user's script stands in the first line, so that errors name its own lines.
-- Returns {1, its reply} or {0, its error}. So no reply can pass for pub/sub traffic, and no error for a refusal to run it.
local raised = type(reply) == 'table' and reply.err
if ok and not raised then
  return { 1, reply }
end
return { 0, tostring(raised or reply) }
