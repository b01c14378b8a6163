//! What the driver's errors mean to the engine.

use zookeeper_client::Error;

use crate::failure::{Failure, FailureKind};

/// For a request about the znode at `path`.
pub(super) fn failure(error: Error, path: &str) -> Failure {
    let kind = match error {
        Error::NoAuth
        | Error::AuthFailed
        | Error::InvalidAcl
        | Error::QuotaExceeded
        | Error::Unimplemented
        | Error::BadArguments(_) => FailureKind::Config,
        Error::NoChildrenForEphemerals => FailureKind::WrongType,
        _ => FailureKind::Transient,
    };
    let mut failure = Failure::new(kind, format!("{path}: {error}"));
    failure.maybe_applied = !changed_nothing(&error);
    failure
}

/// The errors with which a server refuses a request before it becomes a transaction. Any other may follow a change.
fn changed_nothing(error: &Error) -> bool {
    matches!(
        error,
        Error::BadArguments(_)
            | Error::BadVersion
            | Error::InvalidAcl
            | Error::NoAuth
            | Error::NoChildrenForEphemerals
            | Error::NoNode
            | Error::NodeExists
            | Error::NotEmpty
            | Error::NotReadOnly
            | Error::QuotaExceeded
            | Error::Throttled
            | Error::Unimplemented
    )
}

pub(super) fn exhausted(path: &str) -> Failure {
    let cause = format!(
        "the sequence numbers of {path} are used up; they start anew once that znode is empty and removed"
    );
    Failure::new(FailureKind::WrongType, cause)
}
