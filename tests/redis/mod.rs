//! What only Redis has: the format shared with Redisson, scripts, batches and connections.

mod batching;
mod connecting;
mod events;
mod foreign_data;
mod format;
mod refusals;
mod traffic;
