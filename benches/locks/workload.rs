//! The work that every contender is given.

use std::time::Duration;

/// What the tasks take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Object {
    Lock,
    /// Every tenth cycle of a task writes, and the others read.
    ReadWrite,
    Semaphore,
    /// The semaphore whose permits expire.
    Permits,
}

impl Object {
    pub const ALL: [Self; 4] = [Self::Lock, Self::ReadWrite, Self::Semaphore, Self::Permits];

    /// How many may be inside at once, if none of them writes.
    pub fn capacity(self) -> u32 {
        match self {
            Self::Lock => 1,
            Self::ReadWrite => 1 << 20,
            Self::Semaphore | Self::Permits => 8,
        }
    }
}

/// Tasks that lock and unlock without a pause. Task `i` of each process takes name `i % names`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Workload {
    /// Selects the workload on the command line.
    pub key: &'static str,
    /// Selects it too, with its like.
    pub group: &'static str,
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
    pub const SINGLE: Self = Self::new("single", "1 task", 1, 1, 1);
    pub const NAMES_64: Self = Self::new("names64", "64 tasks, a name each", 1, 64, 64);
    pub const NAMES_256: Self = Self::new("names256", "256 tasks, a name each", 1, 256, 256);
    pub const HOT: Self = Self::new("hot", "64 tasks, one name", 1, 64, 1);
    pub const PROCESSES: Self =
        Self::new("processes", "4 processes x 16 tasks, one name", 4, 16, 1);

    pub const ALL: [Self; 12] = [
        Self::SINGLE,
        Self::NAMES_64,
        Self::NAMES_256,
        Self::HOT,
        Self::PROCESSES,
        Self {
            key: "work",
            group: "work",
            title: "64 tasks, one name, 1 ms inside",
            work: Duration::from_millis(1),
            ..Self::HOT
        },
        Self::tenfold("names640", "640 tasks, a name each", 640, 640),
        Self::tenfold("names2560", "2,560 tasks, a name each", 2560, 2560),
        Self::tenfold("hot640", "640 tasks, one name", 640, 1),
        Self::of(
            Object::ReadWrite,
            "read-write",
            "64 tasks, one name, 90% reads",
        ),
        Self::of(Object::Semaphore, "semaphore", "64 tasks, 8 permits"),
        Self::of(Object::Permits, "permits", "64 tasks, 8 expirable permits"),
    ];

    const fn new(
        key: &'static str,
        title: &'static str,
        processes: usize,
        tasks: usize,
        names: usize,
    ) -> Self {
        Self {
            key,
            group: "locks",
            title,
            processes,
            tasks,
            names,
            object: Object::Lock,
            work: Duration::ZERO,
        }
    }

    const fn tenfold(key: &'static str, title: &'static str, tasks: usize, names: usize) -> Self {
        Self {
            group: "tenfold",
            ..Self::new(key, title, 1, tasks, names)
        }
    }

    const fn of(object: Object, key: &'static str, title: &'static str) -> Self {
        Self {
            key,
            group: "shared",
            title,
            object,
            ..Self::HOT
        }
    }
}

/// A measurement of ferrisson on one Redis that is no race between libraries.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Study {
    JavaWaiter,
    Held,
    Waiters,
}

impl Study {
    pub const ALL: [Self; 3] = [Self::JavaWaiter, Self::Waiters, Self::Held];

    /// Selects it on the command line, as a workload's does.
    pub fn key(self) -> &'static str {
        match self {
            Self::JavaWaiter => "java-waiter",
            Self::Held => "held",
            Self::Waiters => "waiters",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::JavaWaiter => self.key(),
            Self::Held | Self::Waiters => "scale",
        }
    }
}
