//! What sets each lock and synchronizer apart from the ordinary lock.

/// For the objects that ZooKeeper lacks.
macro_rules! on_redis_and_memory {
    ($($test:ident),+ $(,)?) => {
        on_redis!($($test),+);
        stamp!(on_cluster, Cluster, Real, $($test),+);
        stamp!(on_paused_memory, Memory, Paused, $($test),+);
    };
}

macro_rules! on_all_that_have_it {
    ($($test:ident),+ $(,)?) => {
        on_redis_and_memory!($($test),+);
        on_zookeeper!($($test),+);
    };
}

mod fair;
mod fair_queue;
mod latch;
mod multi;
mod non_reentrant;
mod permits;
mod rate_limiter;
mod read_write;
mod read_write_keys;
mod repeats;
mod semaphore;
mod unsupported;
