//! What the server's and the driver's errors mean.

use fred::error::{Error, ErrorKind};

use crate::failure::{Failure, FailureKind};

/// Parts of the errors that waiting does not cure. Inside a script, some versions word them otherwise.
const LASTING: [&str; 9] = [
    "NOAUTH",
    "WRONGPASS",
    "NOPERM",
    "ACL failure",
    "user executing the script",
    "unknown command",
    "without any password configured",
    "DB index is out of range",
    "cluster support disabled",
];

/// Parts of the other errors that come before a script is run.
const BEFOREHAND: [&str; 12] = [
    "MOVED",
    "ASK ",
    "TRYAGAIN",
    "CLUSTERDOWN",
    "NOSCRIPT",
    "LOADING",
    "BUSY",
    "READONLY",
    "OOM",
    "MASTERDOWN",
    "NOREPLICAS",
    "MISCONF",
];

/// A proxy also has errors of its own, for a script that it passed on and got no reply to.
pub(super) fn ran_nothing(message: &str) -> bool {
    let mut parts = LASTING.iter().chain(&BEFOREHAND);
    parts.any(|part| message.contains(part)) || is_about_slots(message)
}

/// Each proxy has its own words for `CROSSSLOT`.
pub(super) fn is_about_slots(message: &str) -> bool {
    message.to_lowercase().contains("slot")
}

pub(super) fn from_server(message: &str) -> Failure {
    if message.contains("CROSSSLOT") {
        return split_name();
    }
    if message.contains("WRONGTYPE") {
        let problem = "one of its keys holds another kind of data";
        return Failure::new(FailureKind::WrongType, problem);
    }
    if message.starts_with("MOVED") {
        let advice = "MOVED: it is a node of a cluster, whose URL begins with redis-cluster://";
        return Failure::new(FailureKind::Config, advice);
    }
    let lasting = LASTING.iter().any(|part| message.contains(part));
    let kind = if lasting {
        FailureKind::Config
    } else {
        FailureKind::Transient
    };
    // The server may quote a user's text.
    Failure::new(kind, message.replace(char::is_control, " "))
}

pub(super) fn from_driver(error: Error) -> Failure {
    if let Some((_, problem)) = error.details().split_once("InvalidCertificate") {
        let problem = problem.trim_end_matches([' ', '}']);
        let cause = format!("its certificate is not valid {problem}; see tls_ca");
        return Failure::new(FailureKind::Config, cause);
    }
    let kind = match error.kind() {
        ErrorKind::Auth => FailureKind::Config,
        _ if error.details().contains("Certificate") => FailureKind::Config,
        _ => from_server(error.details()).kind,
    };
    Failure::new(kind, error)
}

pub(super) fn split_name() -> Failure {
    let problem = "its key and Redisson's companions of it would be in different hash slots: \
                   use a name without braces, or with a whole hash tag such as {shop}orders";
    Failure::new(FailureKind::BadArgument, problem)
}

pub(crate) fn unreadable_reply() -> Failure {
    Failure::transient("the server's reply has an unexpected form").with_unknown_outcome()
}

pub(super) fn demoted() -> Failure {
    Failure::transient("its server is no longer the primary")
}
