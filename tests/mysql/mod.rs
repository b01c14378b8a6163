//! What is particular to MySQL: its tables, its users, its connections and its way of waiting.

mod blocked_statements;
mod connections;
mod contention;
mod failover;
mod format;
mod replies;
mod server;
mod setup;
mod waiting;
mod writers;
