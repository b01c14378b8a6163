//! The kinds of object.

use std::fmt;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Kind {
    Lock,
    Fair,
    NonReentrant,
    /// One [value](super::GroupValue) of a group lock.
    Group,
    Write,
    Read,
    /// The semaphore whose permits expire.
    Permits,
    Semaphore,
    Latch,
    RateLimiter,
}

impl Kind {
    /// In the order of their numbers.
    pub const ALL: [Self; 10] = [
        Self::Lock,
        Self::Fair,
        Self::NonReentrant,
        Self::Group,
        Self::Write,
        Self::Read,
        Self::Permits,
        Self::Semaphore,
        Self::Latch,
        Self::RateLimiter,
    ];

    pub fn is_lock(self) -> bool {
        self <= Self::Read
    }

    /// Whether a grant is kept and renewed. The other kinds are only counts.
    pub fn has_holds(self) -> bool {
        self <= Self::Permits
    }

    /// Whether several owners may be inside at once.
    pub fn is_shared(self) -> bool {
        self >= Self::Read
    }

    pub fn is_semaphore(self) -> bool {
        matches!(self, Self::Permits | Self::Semaphore)
    }

    /// Whether what lets one waiter in lets in all.
    pub fn admits_all(self) -> bool {
        matches!(self, Self::Read | Self::Latch)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Lock => "lock",
            Self::Fair => "fair lock",
            Self::NonReentrant => "non-reentrant lock",
            Self::Group => "group lock",
            Self::Write => "write lock",
            Self::Read => "read lock",
            Self::Semaphore => "semaphore",
            Self::Permits => "permit-expirable semaphore",
            Self::Latch => "count-down latch",
            Self::RateLimiter => "rate limiter",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.noun())
    }
}
