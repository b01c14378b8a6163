//! What the server's and the driver's errors mean.

use fred::error::{Error, ErrorKind};

use crate::failure::{Failure, FailureKind, certificate_advice};

const SCRIPTS: &str = "Locks need Lua scripts, so allow EVAL and EVALSHA, or connect to a server or a proxy that runs them";

/// Parts of the errors that waiting does not cure, in lower case, and what does. Inside a script, some versions word them otherwise.
const LASTING: [(&[&str], &str); 9] = [
    (
        &["noauth"],
        "Put the password in the URL, as in redis://:password@host",
    ),
    (
        &["wrongpass", "invalid password"],
        "Check the user and the password",
    ),
    (
        &["without any password configured", "no password is set"],
        "Remove the password",
    ),
    (
        &[ONE_AUTH_ARGUMENT],
        "This server has only a password, so drop the user, as in redis://:password@host",
    ),
    (
        &["noperm", "acl failure", "user executing the script"],
        "Give the user that permission",
    ),
    (
        &["db index is out of range", "select is not allowed"],
        "Choose another database",
    ),
    (
        &["cluster support disabled"],
        "It is no cluster, so begin the URL with redis://",
    ),
    (
        &["denied redis is running", "denied running in protected"],
        "Give the server a password",
    ),
    (
        &[
            "unknown command",
            "unknown redis command",
            "unsupported",
            "not support",
            "not allowed",
            "is disabled",
            "forbidden",
            "bad lua script",
            "nonexistent global",
            "syntax error",
        ],
        "",
    ),
];

/// What a server says to a login with a user, if it has none.
pub(super) const ONE_AUTH_ARGUMENT: &str = "wrong number of arguments for 'auth'";

/// The codes of a server that runs no command of this kind for now.
const NOT_NOW: [&str; 5] = ["LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN"];

/// The codes of a server that takes no writes for now. In a script they stop the first write.
const NO_WRITES: [&str; 4] = ["READONLY", "OOM", "NOREPLICAS", "MISCONF"];

/// The other codes that come in place of running a script.
const NOT_RUN: [&str; 7] = [
    "MOVED",
    "ASK",
    "CROSSSLOT",
    "NOSCRIPT",
    "NOAUTH",
    "WRONGPASS",
    "NOPERM",
];

/// Parts of what a node tells a script whose keys it stops serving.
const KEYS_MOVED: [&str; 2] = ["non local key", "cluster is down"];

/// Parts of what a command says when it refuses its arguments, or what its key holds. It has then changed nothing.
const BAD_ARGUMENTS: [&str; 9] = [
    "ERR index out of range",
    "ERR no such key",
    "ERR The ID specified in XADD",
    "ERR The stream has exhausted",
    "ERR The XGROUP subcommand requires the key",
    "ERR Error compiling script",
    "BUSYGROUP",
    "NOGROUP",
    "ERR resulting score is not a number",
];
const NOT_A_NUMBER: [&str; 4] = [
    "not an integer",
    "would overflow",
    "not a valid float",
    "NaN or Infinity",
];

/// The first word of an error. The rest may quote a user's text.
fn code(message: &str) -> &str {
    // Before Redis 7, an error in a script comes after the script's name and line.
    let error = (message.split_once(": -"))
        .filter(|(position, _)| is_from_a_script(position))
        .map_or(message, |(_, error)| error);
    let mut words = error.trim_start_matches('-').split(' ');
    words.next().unwrap_or(error)
}

fn is_from_a_script(message: &str) -> bool {
    message.contains("user_script")
}

/// For an error in place of a script's reply. Any other may come from a script that has written, or from a proxy
/// that passed the script on.
pub(super) fn ran_nothing(message: &str) -> bool {
    let code = code(message);
    let is_known = NOT_RUN.contains(&code) || is_passing(message) || is_about_slots(message);
    (is_known || cure(message).is_some()) && !is_from_a_script(message)
}

/// For an error that waiting does not cure. It may be empty.
fn cure(message: &str) -> Option<&'static str> {
    let lower = message.to_lowercase();
    let lasting = LASTING
        .iter()
        .find(|(parts, _)| parts.iter().any(|part| lower.contains(part)));
    let is_about_scripts =
        (lower.contains("eval") || lower.contains("lua script")) && !lower.contains("called from");
    let (_, cure) = lasting.filter(|_| !is_passing(message))?;
    Some(if cure.is_empty() && is_about_scripts {
        SCRIPTS
    } else {
        cure
    })
}

/// Whether the server may well answer the same command later, so that the error says nothing about what it can do.
pub(super) fn is_passing(message: &str) -> bool {
    let code = code(message);
    NOT_NOW.contains(&code) || NO_WRITES.contains(&code)
}

/// Whether the answer to a blocking command says that the server does not allow it, and not that something has changed.
pub(super) fn refuses_blocking(message: &str) -> bool {
    !is_passing(message) && !["MOVED", "ASK", "UNBLOCKED", "WRONGTYPE"].contains(&code(message))
}

pub(super) fn is_cluster_down(failure: &Failure) -> bool {
    code(&failure.to_string()) == "CLUSTERDOWN"
}

pub(super) fn is_from_a_replica(message: &str) -> bool {
    code(message) == "READONLY"
}

/// Completes the failure of an operation that raised `message` in the middle of a script.
pub(super) fn inside_a_script(mut failure: Failure, message: &str) -> Failure {
    if NO_WRITES.contains(&code(message)) {
        return failure;
    }
    let is_known = is_passing(message) || KEYS_MOVED.iter().any(|part| message.contains(part));
    // A command that the server lacks may have stopped it after a write.
    if failure.is_transient() && !is_known || message.contains("command called from") {
        failure.kind = FailureKind::Interrupted;
    }
    failure.with_unknown_outcome()
}

/// Each proxy has its own words for `CROSSSLOT`.
pub(super) fn is_about_slots(message: &str) -> bool {
    let message = message.to_lowercase();
    let parts = [
        "crossslot",
        "cross slot",
        "cross-slot",
        "same slot",
        "same hash slot",
    ];
    parts.iter().any(|part| message.contains(part))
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
    let says = |parts: &[&str]| parts.iter().any(|part| message.contains(part));
    // The server may quote a user's text, and the arguments of an unknown AUTH.
    let text = message
        .split(", with args beginning")
        .next()
        .unwrap_or_default();
    let text = text.replace(char::is_control, " ");
    match cure(message) {
        _ if says(&BAD_ARGUMENTS) => Failure::new(FailureKind::BadArgument, text),
        _ if says(&NOT_A_NUMBER) => Failure::not_a_number(),
        None => Failure::transient(text),
        Some("") => Failure::new(FailureKind::Config, text),
        Some(cure) => Failure::new(
            FailureKind::Config,
            format!("{}. {cure}", text.trim_end_matches('.')),
        ),
    }
}

pub(super) fn from_driver(error: Error) -> Failure {
    let details = error.details();
    let config = |cause: String| Failure::new(FailureKind::Config, cause);
    if let Some((_, problem)) = details.split_once("InvalidCertificate(") {
        let kind: String = problem
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect();
        let problem = match kind.trim_end_matches("Context") {
            "NotValidForName" => "is for another name",
            "UnknownIssuer" | "BadSignature" => "is not from a trusted authority",
            "Expired" => "has expired",
            other => &format!("is not valid ({other})"),
        };
        return config(format!(
            "its certificate {problem}. {}",
            certificate_advice(details)
        ));
    }
    if details.contains("Certificate") {
        return config("it wants another client certificate. Give one to `tls_client_certificate` or --tls-cert".into());
    }
    if details.contains("InvalidMessage") {
        return config(
            "it does not speak TLS on this port. Use its TLS port, or begin the URL with redis://"
                .into(),
        );
    }
    // The driver prints the system's errors as `Os { code: 111, kind: ConnectionRefused, message: "Connection refused" }`.
    let quoted = details
        .split_once("message: \"")
        .or(details.split_once("error: \""));
    let mut failure = from_server(
        quoted
            .and_then(|it| it.1.split('"').next())
            .unwrap_or(details),
    );
    if *error.kind() == ErrorKind::Auth && !is_passing(details) {
        failure.kind = FailureKind::Config;
    }
    failure
}

pub(super) fn split_name() -> Failure {
    let problem = "its keys would be in different hash slots: use a whole hash tag such as {shop}orders, \
                   or for one object a name without braces";
    Failure::new(FailureKind::BadArgument, problem)
}

pub(super) fn split_name_behind_proxy() -> Failure {
    let problem = format!(
        "{}. If the address leads to one server, and to no proxy for several, set `single_server`",
        split_name()
    );
    Failure::new(FailureKind::BadArgument, problem)
}

pub(crate) fn unreadable_reply() -> Failure {
    Failure::transient("the server's reply has an unexpected form").with_unknown_outcome()
}

pub(super) fn demoted() -> Failure {
    Failure::transient("its server is no longer the primary")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_code_outside_a_script_says_that_nothing_ran() {
        let refusals = [
            "BUSY Redis is busy running a script.",
            "ASK 7 10.0.0.1:6379",
            "NOPERM this user has no permissions to run the 'evalsha' command",
            "ERR unknown command 'EVALSHA'",
            "ERR 'EVALSHA' command keys must in same slot",
            "ERR bad lua script for redis cluster, all the keys that the script uses should be passed using the KEYS array",
            "ERR command eval not support for normal user",
        ];
        for message in refusals {
            assert!(ran_nothing(message), "{message}");
        }
        let others = [
            "upstream failure",
            "ERR timeout waiting for the node of slot 7",
            "ERR no such key 'BUSY ROOM'",
            "OOM command not allowed script: 1f, on @user_script:9.",
            "ERR Script killed by user with SCRIPT KILL... script: 1f, on @user_script:2.",
        ];
        for message in others {
            assert!(!ran_nothing(message), "{message}");
        }
    }

    #[test]
    fn an_operation_changed_nothing_only_if_the_server_takes_no_writes() {
        let read = |message| {
            let failure = inside_a_script(from_server(message), message);
            (failure.kind, failure.maybe_applied)
        };
        let on_redis_6 = "@user_script: 3: -READONLY You can't write against a read only replica.";
        for message in ["OOM command not allowed", "-MISCONF Errors", on_redis_6] {
            assert_eq!(read(message), (FailureKind::Transient, false), "{message}");
        }
        let moved = "ERR Script attempted to access a non local key in a cluster node";
        assert_eq!(read(moved), (FailureKind::Transient, true));
        assert_eq!(read("ERR the ROOM"), (FailureKind::Interrupted, true));
    }
}
