//! What `run` is asked to do.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, ArgGroup, ArgMatches, Command, value_parser};

use crate::failure::{self, Exit, Result};
use crate::{duration, flag, name_argument, value};

pub struct Options<'a> {
    pub name: &'a str,
    pub words: Vec<&'a OsString>,
    pub kind: Kind,
    pub wait: Option<Duration>,
    pub lease: Option<Duration>,
    pub watchdog: Option<Duration>,
    pub hold_at_least: Duration,
    pub kill_after: Duration,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Ordinary,
    Fenced,
    Fair,
    Read,
    Write,
    Permit { total: u32, resizes: bool },
}

const LOCK_FLAGS: [(&str, Kind); 4] = [
    ("fenced", Kind::Fenced),
    ("fair", Kind::Fair),
    ("read", Kind::Read),
    ("write", Kind::Write),
];

pub fn command() -> Command {
    let words = Arg::new("command").value_name("COMMAND");
    let words = words.value_parser(value_parser!(OsString)).num_args(1..);
    let permits = Arg::new("permits").long("permits").value_name("N");
    // Java reads the number as an `int`.
    let permits = permits.value_parser(value_parser!(u32).range(1..=i64::from(i32::MAX)));
    let lock_flags = LOCK_FLAGS.map(|(flag, _)| flag);
    Command::new("run")
        .about("Run a command under a lock, and end it before the lock can pass on")
        .args([
            name_argument(),
            (words.last(true).required(true)).help("A program and its arguments, with no shell"),
            duration::option(
                "wait",
                "Give up connecting and waiting after this time; 0 asks once [default: no limit]",
            ),
            duration::option(
                "lease",
                "Hold the lock this long at most [default: renew it]",
            ),
            duration::option(
                "hold-at-least",
                "Keep others out this long from the grant, however soon the command ends",
            )
            .default_value("0"),
            duration::option(
                "watchdog",
                "How long a renewed lock outlives this process [default: 30s]",
            )
            .conflicts_with("lease"),
            duration::option(
                "kill-after",
                "The longest time from SIGTERM to SIGKILL, which comes before the lock runs out",
            )
            .default_value("2s"),
            flag(
                "fenced",
                "Give the command a fencing token, in FERRISSON_TOKEN",
            ),
            flag("fair", "Take the fair lock, whose waiters run in order"),
            flag("read", "Take the read lock, which readers share"),
            flag("write", "Take the write lock, which keeps readers out"),
            permits.help("Take one of a semaphore's N permits, so that N run at most"),
            flag("resize", "Change the semaphore's number of permits to N")
                .requires("permits")
                .conflicts_with_all(lock_flags),
        ])
        .group(ArgGroup::new("kind").args(lock_flags).arg("permits"))
        .after_help(failure::EXIT_CODES)
}

impl<'a> Options<'a> {
    pub fn of(arguments: &'a ArgMatches) -> Result<Self> {
        let resizes = arguments.get_flag("resize");
        let permit = (arguments.get_one("permits")).map(|&total| Kind::Permit { total, resizes });
        let lock = LOCK_FLAGS.iter().find(|(flag, _)| arguments.get_flag(flag));
        let options = Self {
            name: value::<String>(arguments, "name"),
            words: arguments
                .get_many("command")
                .into_iter()
                .flatten()
                .collect(),
            kind: permit.or(lock.map(|it| it.1)).unwrap_or(Kind::Ordinary),
            wait: arguments.get_one("wait").copied(),
            lease: arguments.get_one("lease").copied(),
            watchdog: arguments.get_one("watchdog").copied(),
            hold_at_least: *value(arguments, "hold-at-least"),
            kill_after: *value(arguments, "kill-after"),
        };
        if (options.lease).is_some_and(|lease| lease < options.hold_at_least) {
            return Err(Exit::Usage.because("--hold-at-least must not be longer than --lease"));
        }
        Ok(options)
    }

    /// What a message calls the lock.
    pub fn subject(&self) -> String {
        match self.kind {
            Kind::Permit { .. } => format!("semaphore {:?}", self.name),
            _ => format!("lock {:?}", self.name),
        }
    }
}
