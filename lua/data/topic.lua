-- Sends a message on a plain channel, as Java does in a cluster too.
-- KEYS: the channel, which picks the server.  ARGV: message.
-- Returns {'data', the number of that server's listeners}.

function operations.publish(channel, message)
  return { 'data', call('PUBLISH', channel, message) }
end
