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
    Failure::new(kind, format!("{path}: {error}"))
}

pub(super) fn exhausted(path: &str) -> Failure {
    let cause = format!(
        "the sequence numbers of {path} are used up; they start anew once that znode is empty and removed"
    );
    Failure::new(FailureKind::WrongType, cause)
}
