//! How long a hold is safe to work under.

use std::time::Duration;

/// What [`LockGuard::validity`](crate::LockGuard::validity) gives, for work that needs time to stop.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Validity {
    /// How long the hold lasts unless it is renewed.
    pub remaining: Duration,
    /// How long the latest grant or renewal was good for. The next one is due before half of that has
    /// passed, so much less `remaining` means that it is late, or that a lease is ending.
    pub term: Duration,
}

impl Validity {
    /// Of a hold that needs both.
    pub(crate) fn shortest(self, other: Self) -> Self {
        Self {
            remaining: self.remaining.min(other.remaining),
            term: self.term.min(other.term),
        }
    }
}
