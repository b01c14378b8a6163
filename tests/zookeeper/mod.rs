//! What is particular to ZooKeeper.

mod connecting;
mod cool_down;
mod ensemble;
mod format;
mod queue;
mod recipes;
mod replies;
mod sessions;
