//! How one request to a backend failed, before it is known whether the caller's call does.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Cause, Error};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum FailureKind {
    /// May pass by itself.
    Transient,
    /// Transient too: the primary did it, and its replicas did not acknowledge that.
    Unreplicated,
    /// The server stopped in the middle of it for an unknown reason, so a repeat could do a part of it twice.
    Interrupted,
    /// Credentials, permissions or the kind of server.
    Config,
    WrongType,
    /// This deployment cannot store the name, or the object's settings rule out the request.
    BadArgument,
    Unsupported,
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

    pub fn stopped() -> Self {
        Self::transient("the client has stopped")
    }

    pub fn no_rate() -> Self {
        let problem = "it has no rate yet: call `try_set_rate` first";
        Self::new(FailureKind::BadArgument, problem)
    }

    pub fn above_the_rate() -> Self {
        let problem = "more permits were asked for than its rate allows in one interval";
        Self::new(FailureKind::BadArgument, problem)
    }

    pub fn unknown_grants() -> Self {
        let problem = "its grants are stored in a layout that cannot be shared, as Redisson 3.16.4 to 3.16.8 do: \
                       upgrade Java to 3.17 or later, and then call `set_rate`";
        Self::new(FailureKind::WrongType, problem)
    }

    pub fn not_a_number() -> Self {
        let problem = "it holds no decimal number of the right kind, or the sum would overflow";
        Self::new(FailureKind::WrongType, problem)
    }

    /// For a data object whose key holds what `TYPE` calls `found`, or what a procedure names so.
    pub fn wrong_type(found: &str) -> Self {
        let problem = match found {
            "plain map" => "its key holds a plain map, and not a map cache: use `get_map`".into(),
            _ => format!(
                "its key holds a {}, which is other data",
                found.escape_debug()
            ),
        };
        Self::new(FailureKind::WrongType, problem)
    }

    pub fn with_unknown_outcome(mut self) -> Self {
        self.maybe_applied = true;
        self
    }

    pub fn with_known_outcome(mut self) -> Self {
        self.maybe_applied = false;
        self
    }

    pub fn cause(&self) -> Cause {
        self.cause.clone()
    }

    pub fn is_transient(&self) -> bool {
        matches!(
            self.kind,
            FailureKind::Transient | FailureKind::Unreplicated
        )
    }

    /// The error of a call about `subject` that gives up here.
    pub fn to_error(&self, subject: impl fmt::Display) -> Error {
        let source = self.cause.clone();
        match self.kind {
            FailureKind::Transient => Error::Unavailable {
                message: format!("{subject}: the backend is unavailable: {source}"),
                source,
            },
            FailureKind::Unreplicated => Error::NotReplicated {
                message: format!("{subject}: the replicas did not confirm it: {source}"),
            },
            FailureKind::Interrupted => Error::OutcomeUnknown {
                message: format!("{subject}: the server may have done a part of it: {source}"),
                source,
            },
            FailureKind::Unsupported => Error::unsupported(subject, source),
            FailureKind::BadArgument => Error::invalid(subject, source),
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

/// The cure for a server's certificate that rustls has refused with these words.
pub(crate) fn certificate_advice(refusal: &str) -> &'static str {
    if refusal.contains("NotValidForName") || refusal.contains("not valid for name") {
        "Use a name that the certificate has in the URL, or give one to `tls_server_name` or --tls-server-name"
    } else if refusal.to_lowercase().contains("expired") {
        "Renew the certificate, or check this machine's clock"
    } else {
        "Give the authority that signed it to `tls_ca` or --tls-ca"
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}
