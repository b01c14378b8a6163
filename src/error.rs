//! The errors that callers see.

use std::fmt;
use std::sync::Arc;

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error behind an [`Error`], as a driver or a server reported it.
pub(crate) type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Why a call failed. A lock that is merely busy is never an error.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller unlocked a lock that it does not hold. Nothing was changed.
    #[error("lock {name:?} is not held by this owner")]
    #[non_exhaustive]
    NotHeld {
        /// The lock's name.
        name: String,
    },

    /// The caller held the lock and lost it, so another owner may have entered.
    #[error("lock {name:?} was lost: {reason}")]
    #[non_exhaustive]
    Lost {
        /// The lock's name.
        name: String,
        /// How it was lost.
        reason: LossReason,
    },

    /// The backend could not be reached, or did not answer in time. Trying again may help.
    #[error("{message}")]
    #[non_exhaustive]
    Unavailable {
        /// What failed, and why.
        message: String,
        /// The last failure.
        source: Cause,
    },

    /// Too few of Redis's replicas acknowledged a write in time. A grant is then undone, and trying again may help. A
    /// change such as `count_down` stays on the primary. See [`Config::replica_acknowledgements`](crate::Config::replica_acknowledgements).
    #[error("{message}")]
    #[non_exhaustive]
    NotReplicated {
        /// How many acknowledged, and how many had to.
        message: String,
    },

    /// A name, a duration or another argument is out of range. Nothing was changed.
    #[error("{message}")]
    #[non_exhaustive]
    InvalidArgument {
        /// Which argument, and what is allowed.
        message: String,
    },

    /// The URL or a setting is wrong, or the server refuses the credentials or a permission.
    #[error("{message}")]
    #[non_exhaustive]
    Config {
        /// What is wrong.
        message: String,
        /// The server's refusal, if there was one.
        source: Option<Cause>,
    },

    /// This backend, or this build, cannot do what was asked.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// What is not supported.
        message: String,
    },

    /// The client has been shut down.
    #[error("{message}")]
    #[non_exhaustive]
    Closed {
        /// What was refused.
        message: String,
    },

    /// The name is in use for other data, which was left as it is.
    #[error("{message}")]
    #[non_exhaustive]
    WrongType {
        /// What was found.
        message: String,
    },

    /// Two futures with one owner asked for the same lock at once, and both would have entered.
    #[error(
        "lock {name:?} is already being acquired by this owner, as when futures share a task: \
         use `acquire`, `with_lock` or `Owner::scope`, which give each future an owner of its own"
    )]
    #[non_exhaustive]
    SharedOwner {
        /// The lock's name.
        name: String,
    },

    /// The caller would wait for its own hold: it has the non-reentrant lock already, waits for a write
    /// lock whose read lock it has, or waits for a guard inside its own block. Nothing was changed.
    #[error("{message}")]
    #[non_exhaustive]
    WouldDeadlock {
        /// Which of these it is.
        message: String,
    },

    /// A change to a data object was sent and not answered, so it was made once or not at all. Or a script failed
    /// on the server for an unknown reason, perhaps after it had written. Or a quorum's forced unlock got too few
    /// answers to tell what it removed. None is sent again.
    #[error("{message}")]
    #[non_exhaustive]
    OutcomeUnknown {
        /// Which object, and what failed.
        message: String,
        /// The failure.
        source: Cause,
    },

    /// A stored value or a message is not in the codec's format.
    #[error("{message}")]
    #[non_exhaustive]
    Decode {
        /// Which key, and the likely cure.
        message: String,
        /// The value, which a write that returns the former one has replaced.
        bytes: Vec<u8>,
        /// What the codec said.
        source: Cause,
    },

    /// A bucket has seen a later fencing token, so the caller no longer holds the lock. Nothing was changed.
    #[error("{message}")]
    #[non_exhaustive]
    StaleToken {
        /// Which bucket and token.
        message: String,
    },
}

impl Error {
    /// Whether trying again may help.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::NotReplicated { .. })
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::Config {
            message: message.into(),
            source: None,
        }
    }

    pub(crate) fn invalid(subject: impl fmt::Display, problem: impl fmt::Display) -> Self {
        let message = format!("{subject}: {problem}");
        Self::InvalidArgument { message }
    }

    pub(crate) fn unsupported(subject: impl fmt::Display, problem: impl fmt::Display) -> Self {
        let message = format!("{subject}: {problem}");
        Self::Unsupported { message }
    }

    pub(crate) fn closed(subject: impl fmt::Display) -> Self {
        Self::Closed {
            message: format!("{subject}: the client has been shut down"),
        }
    }
}

/// How a hold ended without being released.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum LossReason {
    /// Its explicit lease ran out.
    Expired,
    /// The backend no longer has it: it was forced open, deleted or evicted.
    Removed,
    /// No renewal was confirmed in time.
    Unconfirmed,
    /// It reached [`Config::max_hold_time`](crate::Config::max_hold_time).
    MaxHoldTime,
    /// Its client was shut down.
    Shutdown,
}

impl fmt::Display for LossReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expired => "its lease expired",
            Self::Removed => "it was removed from the backend",
            Self::Unconfirmed => "no renewal was confirmed in time",
            Self::MaxHoldTime => "it reached the maximum hold time",
            Self::Shutdown => "its client was shut down",
        })
    }
}
