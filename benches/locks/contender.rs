//! Who is measured, and beside whom.

use crate::servers::{Minority, Setup};
use crate::workload::Object;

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
    pub contenders: &'static [Contender],
}

const FIVE: Setup = Setup::RedLock(Minority::Healthy);

pub const BACKENDS: &[Backend] = &[
    Backend {
        key: "redis",
        contenders: &[
            Contender::ours("ferrisson", Setup::Redis),
            Contender::new("redisson-threads", "redisson", "threads", Setup::Redis),
            Contender::new("redisson-async", "redisson", "async", Setup::Redis),
            Contender::new("rslock", "rslock", "tasks", Setup::Redis),
            Contender::new("no-busy-poll", "no-busy-poll", "tasks", Setup::Redis),
        ],
    },
    Backend {
        key: "redlock",
        contenders: &[
            Contender::ours("ferrisson", FIVE),
            Contender::ours("2-killed", Setup::RedLock(Minority::Killed)),
            Contender::ours("2-frozen", Setup::RedLock(Minority::Frozen)),
            Contender::new("rslock", "rslock", "tasks", FIVE),
        ],
    },
    #[cfg(feature = "mysql")]
    Backend {
        key: "mysql",
        contenders: &[Contender::ours("ferrisson", Setup::Mysql)],
    },
    #[cfg(feature = "zookeeper")]
    Backend {
        key: "zookeeper",
        contenders: &[
            Contender::ours("ferrisson", Setup::ZooKeeper),
            Contender::new("curator", "curator", "threads", Setup::ZooKeeper),
        ],
    },
    #[cfg(all(feature = "mysql", feature = "zookeeper"))]
    Backend {
        key: "mixed",
        contenders: &[Contender::ours("ferrisson", Setup::Mixed)],
    },
];

impl Contender {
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

    /// Contenders of one team share their processes, and the fastest of them counts.
    pub fn team(self) -> &'static str {
        if self.is_java() {
            self.library
        } else {
            self.key
        }
    }

    pub fn is_measured_on(self, object: Object) -> bool {
        let has_all = matches!(self.library, "ferrisson" | "redisson");
        object == Object::Lock || has_all && self.setup == Setup::Redis
    }

    pub fn is_java(self) -> bool {
        matches!(self.library, "redisson" | "curator")
    }
}
