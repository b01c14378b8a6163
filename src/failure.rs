//! How one request to a backend failed, before it is known whether the caller's call does.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Cause, Error};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum FailureKind {
    /// May pass by itself.
    Transient,
    /// Credentials, permissions or the kind of server.
    Config,
    WrongType,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// False only if the request certainly changed nothing.
    pub maybe_applied: bool,
    cause: Cause,
}

impl Failure {
    pub fn new(
        kind: FailureKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self {
            kind,
            maybe_applied: false,
            cause: Arc::from(cause.into()),
        }
    }

    pub fn transient(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::new(FailureKind::Transient, cause)
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::transient(format!("no reply within {limit:?}"))
    }

    pub fn with_unknown_outcome(mut self) -> Self {
        self.maybe_applied = true;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.kind == FailureKind::Transient
    }

    /// The error of a call about `subject` that gives up here.
    pub fn to_error(&self, subject: impl fmt::Display) -> Error {
        let source = self.cause.clone();
        match self.kind {
            FailureKind::Transient => Error::Unavailable {
                message: format!("{subject}: the backend is unavailable: {source}"),
                source,
            },
            FailureKind::Config => Error::Config {
                message: format!("{subject}: the server refuses this client: {source}"),
                source: Some(source),
            },
            FailureKind::WrongType => Error::WrongType {
                message: format!("{subject}: {source}"),
            },
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}
