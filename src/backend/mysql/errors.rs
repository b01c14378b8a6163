//! What the server's error numbers mean for a request.

use mysql_async::{DriverError, Error};

use crate::failure::{Failure, FailureKind};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum ErrorClass {
    /// The server undid the statement to let another go on.
    Deadlock,
    /// The statement gave up waiting for a row, a table or the right to commit, and was undone.
    LockWait,
    /// The statement ran past its time limit, which may strike while it commits.
    TimeLimit,
    ReadOnly,
    /// The server, or this user, may have no more connections.
    Crowded,
    NoTable,
    NoPrivilege,
    /// The login, the database, the tables or the server's settings do not fit.
    Misfit,
    /// The connection has ended, before or after the statement ran.
    Disconnected,
    /// The statement may or may not have run.
    Unknown,
}

impl ErrorClass {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Server(error) => match error.code {
                1213 => Self::Deadlock,
                1205 | 3572 => Self::LockWait,
                1969 | 3024 => Self::TimeLimit,
                // The last is for the NULL that our own statements give on a read-only server.
                1036 | 1792 | 1836 | 1874 | 1048 => Self::ReadOnly,
                1290 if error.message.contains("read-only") => Self::ReadOnly,
                // A shutdown, a KILL, a broken socket, or the idle timeout.
                1053 | 1927 | 1152 | 1158..=1161 | 4031 => Self::Disconnected,
                1040 | 1203 | 1226 => Self::Crowded,
                1146 => Self::NoTable,
                1142 | 1143 => Self::NoPrivilege,
                // Access denied, an expired password, a locked account, or TLS is required.
                1044 | 1045 | 1130 | 1251 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => Self::Misfit,
                // No such database, a table of another shape, or no InnoDB that can hold the keys.
                1049 | 1102 | 1054 | 1364 | 1406 | 1071 | 1286 | 1709 => Self::Misfit,
                // A server that is too old, or binlog_format=STATEMENT.
                1064 | 1193 | 1665 => Self::Misfit,
                _ => Self::Unknown,
            },
            Error::Driver(
                DriverError::UnknownAuthPlugin { .. } | DriverError::CleartextPluginDisabled,
            ) => Self::Misfit,
            Error::Io(_) | Error::Driver(DriverError::ConnectionClosed) => Self::Disconnected,
            _ => Self::Unknown,
        }
    }

    /// Whether the connection is as good as before.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Deadlock | Self::LockWait | Self::TimeLimit)
    }

    pub fn changed_nothing(self) -> bool {
        !matches!(self, Self::TimeLimit | Self::Disconnected | Self::Unknown)
    }
}

/// It may pass, as it does in a failover.
pub(super) fn read_only() -> Failure {
    Failure::transient("the server is read-only, and only the primary can keep locks")
}

pub(super) fn failure(error: Error) -> Failure {
    let kind = match ErrorClass::of(&error) {
        ErrorClass::ReadOnly => return read_only(),
        ErrorClass::NoPrivilege | ErrorClass::Misfit => FailureKind::Config,
        // That includes a missing table, which the next connection makes.
        _ => FailureKind::Transient,
    };
    match error {
        Error::Server(error) => Failure::new(kind, error),
        Error::Io(error) => Failure::new(kind, error),
        Error::Other(error) => Failure::new(kind, error),
        error => Failure::new(kind, error),
    }
}
