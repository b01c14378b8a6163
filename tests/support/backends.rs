//! Turns test functions into `#[test]`s.
//!
//! A test that takes `Env<Any>` or `Env<AnyServer>` goes in `shared_tests!`. One that takes the fixture of one
//! backend goes in `on_redis!`, `on_mysql!`, `on_zookeeper!`, `on_own_deployments!`, or else `stamp!`.

/// Runs each group of tests in the places that it lists. Choose by what could make the test fail:
///
/// | What could break it | Place |
/// |---|---|
/// | The engine: owners, scopes, blocks, guards, argument checks | `Memory`, on a paused clock |
/// | A race between threads | `Threads`: `memory://` in real time |
/// | The engine's own paths for read, write, multi and non-reentrant locks | `EngineKinds`, on `memory://` |
/// | The engine, once it learns something late or over a socket | `Redis` |
/// | A backend: exclusion, expiry, renewal, wake-ups, undo, leftovers, names, tokens, connections | `Backends` |
/// | The scripts or recipes that a backend has for another kind of lock | `BackendKinds` |
/// | Finding the primary, or waiting for replicas | `Sentinel`, `Cluster` |
/// | Slots, sharded channels, or commands that a provider refuses | `Cluster`, `Managed` |
/// | Votes that split, or members that differ in speed and abilities | `RedLock5`, `Mixed` |
///
/// `Backends` is `Redis`, `Mysql`, `ZooKeeper` and `RedLock3`. A new backend is a fixture, an arm of `in_place!`,
/// and an entry in that list.
///
/// `memory://` tells a holder at once when its lock is erased, so a test that calls `erase` needs a server too.
/// A test names the kinds of which it is not true: `name / Read / Multi`.
macro_rules! shared_tests {
    ($view:ident; $($places:tt: $($test:ident $(/ $except:ident)*),+;)+) => {
        $($(shared_tests!(@ $view $test $places [$($except)*]);)+)+
    };
    (@ $view:ident $test:ident [$($place:ident),+] $except:tt) => {
        mod $test {
            use $crate::support::{Boxed, Env, $view};

            // Boxing a test once, and not for each place, saves much of the time to compile.
            fn boxed(env: Env<$view>) -> Boxed {
                Box::pin(super::$test(env))
            }

            $(in_place!($place $except);)+
        }
    };
}

macro_rules! in_place {
    (Memory $except:tt) => { stamp_one!(on_paused_memory, Memory, Paused, Lock, boxed); };
    (Threads $except:tt) => { stamp_one!(on_memory, Memory, Real, Lock, boxed); };
    (Redis $except:tt) => { stamp_one!(on_redis, Redis, Real, Lock, boxed); };
    (Sentinel $except:tt) => { stamp_one!(on_sentinel, Sentinel, Real, Lock, boxed); };
    (Cluster $except:tt) => { stamp_one!(on_cluster, Cluster, Real, Lock, boxed); };
    (Managed $except:tt) => { stamp_one!(on_managed, Managed, Real, Lock, boxed); };
    (RedLock3 $except:tt) => { stamp_one!(on_redlock_3, RedLock3, Real, Lock, boxed); };
    (RedLock5 $except:tt) => { stamp_one!(on_redlock_5, RedLock5, Real, Lock, boxed); };
    (Mysql $except:tt) => {
        #[cfg(feature = "mysql")]
        stamp_one!(on_mysql, Mysql, Real, Lock, boxed);
    };
    (ZooKeeper $except:tt) => {
        #[cfg(feature = "zookeeper")]
        stamp_one!(on_zookeeper, ZooKeeper, Real, Lock, boxed);
    };
    (Mixed $except:tt) => {
        #[cfg(all(feature = "mysql", feature = "zookeeper"))]
        stamp_one!(on_mixed, Mixed, Real, Lock, boxed);
    };
    (Backends $except:tt) => {
        in_place!(Redis $except);
        in_place!(Mysql $except);
        in_place!(ZooKeeper $except);
        in_place!(RedLock3 $except);
    };
    (EngineKinds $except:tt) => {
        stamp_kinds!(Memory Paused $except
            Write: write_on_memory, Read: read_on_memory, Multi: multi_on_memory,
            NonReentrant: non_reentrant_on_memory);
    };
    // The kinds that are missing here are the backend's ordinary lock, or are in `EngineKinds`.
    (BackendKinds $except:tt) => {
        stamp_kinds!(Memory Paused $except Fair: fair_on_memory);
        stamp_kinds!(Redis Real $except Fair: fair_on_redis, Write: write_on_redis, Read: read_on_redis);
        #[cfg(feature = "zookeeper")]
        stamp_kinds!(ZooKeeper Real $except
            Write: write_on_zookeeper, Read: read_on_zookeeper, NonReentrant: non_reentrant_on_zookeeper);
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

macro_rules! stamp_kinds {
    ($fixture:ident $clock:ident $except:tt $($kind:ident: $name:ident),+) => {
        $(unless_listed! { $kind $except stamp_one!($name, $fixture, $clock, $kind, boxed); })+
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
