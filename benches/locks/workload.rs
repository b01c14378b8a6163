//! The work that every contender is given.

use std::time::Duration;

use crate::object::Object;

/// Tasks that lock and unlock without a pause. Task `i` of each process takes name `i % names`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Workload {
    /// Selects the workload on the command line.
    pub key: &'static str,
    /// Each selects it too, with its like.
    pub groups: &'static [&'static str],
    pub title: &'static str,
    pub processes: usize,
    /// In each process.
    pub tasks: usize,
    pub names: usize,
    pub object: Object,
    /// Each holder spins for this long. A sleep would last longer, and not alike in Rust and in Java.
    pub work: Duration,
}

impl Workload {
    pub const SINGLE: Self = Self::locks("single", "1 task", 1, 1);
    pub const NAMES_64: Self = Self::locks("names64", "64 tasks, a name each", 64, 64);
    pub const NAMES_256: Self = Self::locks("names256", "256 tasks, a name each", 256, 256);
    pub const HOT: Self =
        Self::locks("hot", "64 tasks, one name", 64, 1).among(&["locks", "targets"]);

    pub const ALL: [Self; 21] = [
        Self::SINGLE,
        Self::NAMES_64,
        Self::NAMES_256,
        Self::HOT,
        Self::of(
            Object::LeasedLock,
            "lease",
            "64 tasks, one name, with a lease",
        ),
        Self::of(
            Object::LockedBucket,
            "locked-bucket",
            "64 tasks, one name, get and set inside",
        ),
        Self::of(Object::FairLock, "fair", "64 tasks, one fair lock"),
        Self::of(Object::ReadLock, "read", "64 tasks, one read lock"),
        Self::of(Object::Semaphore, "semaphore", "64 tasks, 8 permits")
            .among(&["shared", "targets"]),
        Self::of(Object::Permits, "permits", "64 tasks, 8 expirable permits")
            .among(&["shared", "targets"]),
        Self::of(
            Object::RateLimiter,
            "limiter",
            "64 tasks, a limiter below its rate",
        ),
        Self {
            names: 64,
            groups: &["data", "targets"],
            ..Self::of(
                Object::Bucket,
                "bucket",
                "64 tasks, a bucket each, set and get",
            )
        },
        Self::of(Object::Map, "map", "64 tasks, one map, put and get").among(&["data"]),
        Self::of(
            Object::Queue,
            "data-queue",
            "64 tasks, one queue, offer and poll",
        )
        .among(&["data"]),
        Self::of(
            Object::BloomFilter,
            "bloom",
            "64 tasks, one Bloom filter, add and ask",
        )
        .among(&["data"]),
        Self {
            key: "processes",
            title: "4 processes x 16 tasks, one name",
            processes: 4,
            tasks: 16,
            ..Self::HOT
        },
        Self {
            work: Duration::from_millis(1),
            ..Self::locks("work", "64 tasks, one name, 1 ms inside", 64, 1).among(&[])
        },
        Self::locks("names640", "640 tasks, a name each", 640, 640).among(&["tenfold"]),
        Self::locks("names2560", "2,560 tasks, a name each", 2560, 2560).among(&["tenfold"]),
        Self::locks("hot640", "640 tasks, one name", 640, 1).among(&["tenfold"]),
        Self::of(
            Object::ReadWrite,
            "read-write",
            "64 tasks, one name, 90% reads",
        )
        .among(&["shared"]),
    ];

    const fn locks(key: &'static str, title: &'static str, tasks: usize, names: usize) -> Self {
        Self {
            key,
            groups: &["locks"],
            title,
            processes: 1,
            tasks,
            names,
            object: Object::Lock,
            work: Duration::ZERO,
        }
    }

    const fn of(object: Object, key: &'static str, title: &'static str) -> Self {
        Self {
            object,
            ..Self::locks(key, title, 64, 1).among(&["targets"])
        }
    }

    const fn among(self, groups: &'static [&'static str]) -> Self {
        Self { groups, ..self }
    }
}
