//! Who is measured, and beside whom.

use crate::object::Object;
use crate::servers::{Minority, Setup};

/// A library, a way to call it, and its servers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Contender {
    /// Selects the contender on the command line, as its library's name does.
    pub key: &'static str,
    pub library: &'static str,
    /// The method of the worker's `bench` request.
    pub style: &'static str,
    pub setup: Setup,
}

/// The contenders that take turns on one backend. The others are compared with the first.
#[derive(Debug, Clone, Copy)]
pub struct Backend {
    pub key: &'static str,
    pub title: &'static str,
    pub contenders: &'static [Contender],
}

const FIVE: Setup = Setup::RedLock(Minority::Healthy);

pub const BACKENDS: &[Backend] = &[
    Backend {
        key: "redis",
        title: "one Redis",
        contenders: &[
            Contender::OURS,
            Contender::REDISSON,
            Contender::redisson_async(Setup::Redis),
            Contender::rslock(Setup::Redis),
            Contender::redis_rs(Setup::Redis),
            Contender::new("busy-poll", "busy-poll", "tasks", Setup::Redis),
        ],
    },
    Backend {
        key: "distant",
        title: "one Redis with 1 ms of added round-trip time",
        contenders: &[
            Contender::ours("ferrisson", Setup::Distant),
            Contender::redisson_threads(Setup::Distant),
            Contender::redisson_async(Setup::Distant),
            Contender::rslock(Setup::Distant),
            Contender::redis_rs(Setup::Distant),
        ],
    },
    Backend {
        key: "cluster",
        title: "a Redis Cluster of 3 primaries",
        contenders: &[
            Contender::ours("ferrisson", Setup::Cluster),
            Contender::redisson_threads(Setup::Cluster),
            Contender::redisson_async(Setup::Cluster),
        ],
    },
    Backend {
        key: "redlock",
        title: "a RedLock of 5 servers",
        contenders: &[
            Contender::ours("ferrisson", FIVE),
            Contender::ours("2-killed", Setup::RedLock(Minority::Killed)),
            Contender::ours("2-frozen", Setup::RedLock(Minority::Frozen)),
            Contender::redisson_threads(FIVE),
            Contender::redisson_async(FIVE),
            Contender::rslock(FIVE),
        ],
    },
    #[cfg(feature = "mysql")]
    Backend {
        key: "mysql",
        title: "one MySQL or MariaDB",
        contenders: &[Contender::ours("ferrisson", Setup::Mysql)],
    },
    #[cfg(feature = "zookeeper")]
    Backend {
        key: "zookeeper",
        title: "one ZooKeeper",
        contenders: &[
            Contender::ours("ferrisson", Setup::ZooKeeper),
            Contender::new("curator", "curator", "threads", Setup::ZooKeeper),
        ],
    },
    #[cfg(all(feature = "mysql", feature = "zookeeper"))]
    Backend {
        key: "mixed",
        title: "a quorum of Redis, MySQL and ZooKeeper",
        contenders: &[Contender::ours("ferrisson", Setup::Mixed)],
    },
];

impl Contender {
    pub const OURS: Self = Self::ours("ferrisson", Setup::Redis);
    pub const REDISSON: Self = Self::redisson_threads(Setup::Redis);
    /// One thread that pauses between its requests. Its latencies are those of the lock alone.
    pub const JAVA_WAITER: Self = Self::new("java-waiter", "redisson", "waiter", Setup::Redis);
    pub const NO_LOCK: Self = Self::new("none", "none", "tasks", Setup::Redis);

    const fn new(
        key: &'static str,
        library: &'static str,
        style: &'static str,
        setup: Setup,
    ) -> Self {
        Self {
            key,
            library,
            style,
            setup,
        }
    }

    const fn ours(key: &'static str, setup: Setup) -> Self {
        Self::new(key, "ferrisson", "tasks", setup)
    }

    /// ferrisson, with its cycle written in another way.
    pub const fn way(key: &'static str) -> Self {
        Self::new(key, "ferrisson", key, Setup::Redis)
    }

    const fn redisson_threads(setup: Setup) -> Self {
        Self::new("redisson-threads", "redisson", "threads", setup)
    }

    const fn redisson_async(setup: Setup) -> Self {
        Self::new("redisson-async", "redisson", "async", setup)
    }

    const fn rslock(setup: Setup) -> Self {
        Self::new("rslock", "rslock", "tasks", setup)
    }

    const fn redis_rs(setup: Setup) -> Self {
        Self::new("redis-rs", "redis-rs", "tasks", setup)
    }

    /// Contenders of one team share their processes, and the fastest of them counts.
    pub fn team(self) -> &'static str {
        if self.is_java() {
            self.library
        } else {
            self.key
        }
    }

    /// With the servers that its processes start and warm up on. Across a slow link, a JVM would make too few
    /// calls to compile them.
    pub fn at_home(mut self) -> Self {
        if self.is_java() && self.setup == Setup::Distant {
            self.setup = Setup::Redis;
        }
        self
    }

    pub fn is_measured_on(self, object: Object) -> bool {
        if self.library == "redis-rs" {
            return object.is_data();
        }
        let has_all = matches!(self.library, "ferrisson" | "redisson");
        object == Object::Lock || has_all && self.setup.is_one_redis()
    }

    pub fn is_rival(self) -> bool {
        self.is_java() || matches!(self.library, "rslock" | "redis-rs")
    }

    pub fn is_java(self) -> bool {
        matches!(self.library, "redisson" | "curator")
    }
}
