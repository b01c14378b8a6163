//! What is particular to ZooKeeper.

mod connecting;
mod ensemble;
mod format;
mod queue;
mod recipes;
mod replies;
mod sessions;
