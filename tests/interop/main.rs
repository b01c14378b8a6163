//! Locks shared with real Redisson: `cargo test --test interop`. Needs `redis-server`, Maven and a JDK.

#[allow(dead_code)]
#[path = "../support/redis_server.rs"]
mod redis_server;

mod contention;
mod fenced_lock;
mod fleet;
mod lock;
mod peer;
mod red_lock;
mod wake_up;
