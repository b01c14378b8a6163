//! What only Redis has: the format shared with Redisson, scripts, batches and connections.

mod batching;
mod connecting;
mod events;
mod foreign_data;
mod format;
mod old_servers;
mod refusals;
mod replicated_writes;
mod tokens;
mod traffic;
mod undeclared_keys;
