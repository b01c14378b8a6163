//! Turns test functions into `#[test]`s. A new backend is a fixture and one line here.

/// For tests over a [`Fixture`](super::Fixture).
macro_rules! on_every_backend {
    ($($tests:tt)+) => {
        on_every_fencing_backend!($($tests)+);
        stamp_each! {
            [$($tests)+]
            #[cfg(all(feature = "mysql", feature = "zookeeper"))]
            on_mixed: Mixed Real Lock,
        }
    };
}

/// Also with each other [`Kind`](super::Kind), on the backends that implement it apart.
///
/// A test lists the kinds of which it is not true: `name / Read / Multi`.
macro_rules! on_every_lock {
    ($($tests:tt)+) => {
        on_every_backend!($($tests)+);
        stamp_each! {
            [$($tests)+]
            fair_on_redis: Redis Real Fair,
            fair_on_memory: Memory Paused Fair,
            write_on_redis: Redis Real Write,
            write_on_memory: Memory Paused Write,
            read_on_redis: Redis Real Read,
            read_on_memory: Memory Paused Read,
            multi_on_redis: Redis Real Multi,
            non_reentrant_on_redis: Redis Real NonReentrant,
            #[cfg(feature = "zookeeper")]
            write_on_zookeeper: ZooKeeper Real Write,
            #[cfg(feature = "zookeeper")]
            read_on_zookeeper: ZooKeeper Real Read,
            #[cfg(feature = "zookeeper")]
            non_reentrant_on_zookeeper: ZooKeeper Real NonReentrant,
        }
    };
}

/// For tests that need fencing tokens.
macro_rules! on_every_fencing_backend {
    ($($tests:tt)+) => {
        on_every_fencing_server!(Any, $($tests)+);
        stamp_each! {
            [$($tests)+]
            on_memory: Memory Real Lock,
            on_paused_memory: Memory Paused Lock,
        }
    };
}

/// For tests over a [`Networked`](super::Networked) fixture.
macro_rules! on_every_server {
    ($($tests:tt)+) => {
        on_every_fencing_server!(AnyServer, $($tests)+);
        stamp_each! {
            [$($tests)+]
            #[cfg(all(feature = "mysql", feature = "zookeeper"))]
            on_mixed: Mixed Real Lock,
        }
    };
}

macro_rules! on_every_fencing_server {
    ($view:ident, $($tests:tt)+) => {
        box_each!($view, $($tests)+);
        stamp_each! {
            [$($tests)+]
            on_redis: Redis Real Lock,
            on_sentinel: Sentinel Real Lock,
            on_cluster: Cluster Real Lock,
            on_managed: Managed Real Lock,
            on_redlock_3: RedLock3 Real Lock,
            on_redlock_5: RedLock5 Real Lock,
            #[cfg(feature = "mysql")]
            on_mysql: Mysql Real Lock,
            #[cfg(feature = "zookeeper")]
            on_zookeeper: ZooKeeper Real Lock,
        }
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

/// For tests on one fixture.
macro_rules! stamp {
    ($module:ident, $fixture:ident, $clock:ident, $($test:ident),+ $(,)?) => {
        mod $module {
            $(stamp_one!($test, $fixture, $clock, Lock, |env| Box::pin(super::$test(env)));)+
        }
    };
}

/// Boxing a test once, and not for each fixture, saves much of the time to compile.
macro_rules! box_each {
    ($view:ident, $($test:ident $(/ $except:ident)*),+ $(,)?) => {
        mod boxed {
            use $crate::support::{Boxed, Env, $view};
            $(pub fn $test(env: Env<$view>) -> Boxed {
                Box::pin(super::$test(env))
            })+
        }
    };
}

/// For tests that have been through `box_each`.
macro_rules! stamp_each {
    ($tests:tt $($(#[$when:meta])? $module:ident: $fixture:ident $clock:ident $kind:ident,)+) => {
        $($(#[$when])? stamp_each!(@ $tests $module $fixture $clock $kind);)+
    };
    (@ [$($test:ident $(/ $except:ident)*),+ $(,)?] $module:ident $fixture:ident $clock:ident $kind:ident) => {
        mod $module {
            $(unless_listed! {
                $kind [$($except)*]
                stamp_one!($test, $fixture, $clock, $kind, super::boxed::$test);
            })+
        }
    };
}

macro_rules! stamp_one {
    ($test:ident, $fixture:ident, $clock:ident, $kind:ident, $body:expr) => {
        #[test]
        fn $test() {
            $crate::support::run::<$crate::support::$fixture, _>(
                concat!(module_path!(), "::", stringify!($test)),
                $crate::support::Clock::$clock,
                $crate::support::Kind::$kind,
                $body,
            );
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
