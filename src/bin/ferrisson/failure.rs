//! How the program fails.

use std::fmt::Display;
use std::io;

use ferrisson::Error;

pub type Result<T> = std::result::Result<T, Failure>;

/// Those of `run` are in the range of `sysexits.h`, which few commands use, but for the two that shells have.
#[derive(Clone, Copy)]
pub enum Exit {
    Unfit = 1,
    Usage = 64,
    Unavailable = 69,
    Other = 70,
    Busy = 75,
    Lost = 76,
    Config = 78,
    CannotRun = 126,
    NotFound = 127,
}

pub const EXIT_CODES: &str = "\
Exit codes, besides those of the command under `run` (128 + n for signal n):
    1  `doctor` found a problem
   64  wrong usage
   69  the servers are unavailable
   70  any other failure
   75  the lock stayed busy
   76  the lock was lost
   78  a bad URL or configuration, a refused login, or another number of permits
  126  the command cannot be run
  127  the command was not found";

pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> Failure {
        Failure {
            exit: self,
            message: message.to_string(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit = match error {
            Error::InvalidArgument { .. } => Exit::Usage,
            Error::Unavailable { .. } | Error::NotReplicated { .. } => Exit::Unavailable,
            Error::Lost { .. } => Exit::Lost,
            Error::Config { .. } => Exit::Config,
            _ => Exit::Other,
        };
        exit.because(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Exit::Other.because(error)
    }
}
