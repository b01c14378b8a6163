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
            $(stamp_one!($test, $fixture, $clock, Lock, |env| Box::pin(super::$test(env)));)+
        }
    };
}

macro_rules! stamp_one {
    ($test:ident, $fixture:ident, $clock:ident, $kind:ident, $body:expr) => {
        #[test]
        fn $test() {
            use $crate::support::{Clock, Kind, run, $fixture};
            let path = concat!(module_path!(), "::", stringify!($test));
            run::<$fixture, _>(path, Clock::$clock, Kind::$kind, $body, |it| it);
        }
    };
}

/// Like `on_every_backend`, and also for each [`Kind`](super::Kind) on the backends that implement it apart.
///
/// A test lists the kinds of which it is not true: `name / Read / Multi`.
macro_rules! on_every_lock {
    ($($test:ident $(/ $except:ident)*),+ $(,)?) => {
        on_every_backend!($($test),+);
        stamp_kind!(fair_on_redis, Redis, Real, Fair, $($test [$($except)*])+);
        stamp_kind!(fair_on_memory, Memory, Paused, Fair, $($test [$($except)*])+);
        stamp_kind!(write_on_redis, Redis, Real, Write, $($test [$($except)*])+);
        stamp_kind!(write_on_memory, Memory, Paused, Write, $($test [$($except)*])+);
        stamp_kind!(read_on_redis, Redis, Real, Read, $($test [$($except)*])+);
        stamp_kind!(read_on_memory, Memory, Paused, Read, $($test [$($except)*])+);
        stamp_kind!(multi_on_redis, Redis, Real, Multi, $($test [$($except)*])+);
        stamp_kind!(non_reentrant_on_redis, Redis, Real, NonReentrant, $($test [$($except)*])+);
        #[cfg(feature = "zookeeper")]
        stamp_kind!(write_on_zookeeper, ZooKeeper, Real, Write, $($test [$($except)*])+);
        #[cfg(feature = "zookeeper")]
        stamp_kind!(read_on_zookeeper, ZooKeeper, Real, Read, $($test [$($except)*])+);
        #[cfg(feature = "zookeeper")]
        stamp_kind!(non_reentrant_on_zookeeper, ZooKeeper, Real, NonReentrant, $($test [$($except)*])+);
    };
}

macro_rules! stamp_kind {
    ($module:ident, $fixture:ident, $clock:ident, $kind:ident, $($test:ident $except:tt)+) => {
        mod $module {
            $(unless_listed! {
                $kind $except
                stamp_one!($test, $fixture, $clock, $kind, |env| Box::pin(super::$test(env)));
            })+
        }
    };
}

macro_rules! unless_listed {
    ($kind:ident [] $item:item) => { $item };
    (Fair [Fair $($rest:ident)*] $item:item) => {};
    (Write [Write $($rest:ident)*] $item:item) => {};
    (Read [Read $($rest:ident)*] $item:item) => {};
    (Multi [Multi $($rest:ident)*] $item:item) => {};
    (NonReentrant [NonReentrant $($rest:ident)*] $item:item) => {};
    ($kind:ident [$other:ident $($rest:ident)*] $item:item) => {
        unless_listed! { $kind [$($rest)*] $item }
    };
}
