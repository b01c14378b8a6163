//! What sets each lock and synchronizer apart from the ordinary lock.

/// For the objects that ZooKeeper lacks.
macro_rules! on_redis_and_memory {
    ($($tests:tt)+) => {
        box_each!(Any, $($tests)+);
        stamp_each! {
            [$($tests)+]
            on_redis: Redis Real Lock,
            on_cluster: Cluster Real Lock,
            on_paused_memory: Memory Paused Lock,
        }
    };
}

macro_rules! on_all_that_have_it {
    ($($tests:tt)+) => {
        on_redis_and_memory!($($tests)+);
        stamp_each! {
            [$($tests)+]
            #[cfg(feature = "zookeeper")]
            on_zookeeper: ZooKeeper Real Lock,
        }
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
