//! Turns test functions into `#[test]`s. A new backend is a fixture and one line here.

/// For tests over a [`Fixture`](super::Fixture).
macro_rules! on_every_backend {
    ($($test:ident),+ $(,)?) => {
        on_every_fencing_backend!($($test),+);
        #[cfg(all(feature = "mysql", feature = "zookeeper"))]
        stamp!(on_mixed, Mixed, Real, $($test),+);
    };
}

/// For tests that need fencing tokens.
macro_rules! on_every_fencing_backend {
    ($($test:ident),+ $(,)?) => {
        on_every_fencing_server!($($test),+);
        stamp!(on_memory, Memory, Real, $($test),+);
        stamp!(on_paused_memory, Memory, Paused, $($test),+);
    };
}

/// For tests over a [`Networked`](super::Networked) fixture.
macro_rules! on_every_server {
    ($($test:ident),+ $(,)?) => {
        on_every_fencing_server!($($test),+);
        #[cfg(all(feature = "mysql", feature = "zookeeper"))]
        stamp!(on_mixed, Mixed, Real, $($test),+);
    };
}

macro_rules! on_every_fencing_server {
    ($($test:ident),+ $(,)?) => {
        on_redis!($($test),+);
        stamp!(on_sentinel, Sentinel, Real, $($test),+);
        stamp!(on_cluster, Cluster, Real, $($test),+);
        stamp!(on_managed, Managed, Real, $($test),+);
        on_zookeeper!($($test),+);
        stamp!(on_redlock_3, RedLock3, Real, $($test),+);
        stamp!(on_redlock_5, RedLock5, Real, $($test),+);
        on_mysql!($($test),+);
    };
}

macro_rules! on_redis {
    ($($test:ident),+ $(,)?) => {
        stamp!(on_redis, Redis, Real, $($test),+);
    };
}

/// For tests that stop or reconfigure servers.
macro_rules! on_own_deployments {
    ($($test:ident),+ $(,)?) => {
        stamp!(on_own_sentinel, SentinelAlone, Real, $($test),+);
        stamp!(on_own_cluster, ClusterAlone, Real, $($test),+);
    };
}

macro_rules! on_mysql {
    ($($test:ident),+ $(,)?) => {
        #[cfg(feature = "mysql")]
        stamp!(on_mysql, Mysql, Real, $($test),+);
    };
}

macro_rules! on_zookeeper {
    ($($test:ident),+ $(,)?) => {
        #[cfg(feature = "zookeeper")]
        stamp!(on_zookeeper, ZooKeeper, Real, $($test),+);
    };
}

macro_rules! stamp {
    ($module:ident, $fixture:ident, $clock:ident, $($test:ident),+ $(,)?) => {
        mod $module {
            use std::sync::Arc;

            use $crate::support::{Clock, run, $fixture};
            $(
                #[test]
                fn $test() {
                    let path = concat!(module_path!(), "::", stringify!($test));
                    run(path, Clock::$clock, |env| Box::pin(super::$test(env)), |it: Arc<$fixture>| it);
                }
            )+
        }
    };
}
