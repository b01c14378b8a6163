//! What happened in a run: one text file for each process, one record a line.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use rustix::time::{ClockId, clock_gettime};

use crate::Result;
use crate::queue_steps::Step;

/// The process that makes the faults. Clients are numbered from 1, and a replacement gets a new number.
pub const CONTROLLER: u32 = 0;
const EXTENSION: &str = "history";

/// The machine's monotonic clock, which all processes share, and which runs on while one is frozen.
pub fn now() -> Duration {
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub at: Duration,
    pub process: u32,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The hold was valid at the record's instant.
    Held(Hold),
    /// The lock's register took a write that was based on version `read`, in place of version `replaced`.
    Wrote {
        name: String,
        read: u64,
        replaced: u64,
    },
    /// A latch was seen with this count, while its calls had left it `expected`.
    Latch {
        name: String,
        count: u64,
        expected: u64,
    },
    /// Something happened to a queue.
    Queue { name: String, step: Step },
    /// From the record's instant on, a server may lack holds, through a fault that no client can prevent.
    Lost(Loss),
    /// A renewal or a check of a hold of this object got no answer.
    Unreached { name: String },
    /// A fault began. Only people read these.
    Fault(String),
    /// The faults have ended, and this client is alive.
    Calm { survivor: u32 },
    /// The process got this lock after the faults.
    Recovered { name: String },
    /// With no holder left, a semaphore of `total` permits had `free`. It had to keep `least`.
    Counted {
        name: String,
        free: i64,
        least: u32,
        total: u32,
    },
    /// A leftover, a panic, or an outcome that no fault explains.
    Wrong(String),
}

/// The overlaps that the manual allows after a loss of data.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// `None` is any object.
    pub name: Option<String>,
    /// The hold that was lost has been seen by then.
    pub granted_by: Duration,
    /// The other hold has been seen by then.
    pub begins_by: Duration,
    /// The hold that was lost is not seen later, unless its client cannot reach the server.
    pub found_by: Duration,
    /// It is not seen later in any case.
    pub ends_by: Duration,
}

impl Loss {
    pub fn of_all(granted_by: Duration, ends_by: Duration) -> Self {
        Self {
            name: None,
            granted_by,
            begins_by: ends_by,
            found_by: ends_by,
            ends_by,
        }
    }
}

/// One owner's stay in a lock, with its re-entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    /// Unique in its process.
    pub serial: u64,
    /// Has no spaces.
    pub name: String,
    pub mode: Mode,
    pub token: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Exclusive,
    /// Beside any number of readers, and nobody else.
    Read,
    /// Of a semaphore. Permits that do not expire are lost with their holder.
    Permits {
        taken: u32,
        total: u32,
        expire: bool,
    },
    /// Of a rate limiter, whose permits are in use for one interval.
    Rate {
        taken: u32,
        total: u32,
    },
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exclusive => write!(f, "exclusive"),
            Self::Read => write!(f, "read"),
            Self::Rate { taken, total } => write!(f, "rate/{taken}/{total}"),
            Self::Permits {
                taken,
                total,
                expire,
            } => {
                let kind = if expire { "expirable" } else { "plain" };
                write!(f, "{kind}/{taken}/{total}")
            }
        }
    }
}

impl Mode {
    /// How many permits it has, and of how many.
    pub fn permits(self) -> Option<(u32, u32)> {
        match self {
            Self::Permits { taken, total, .. } | Self::Rate { taken, total } => {
                Some((taken, total))
            }
            Self::Exclusive | Self::Read => None,
        }
    }

    fn parse(word: &str) -> Option<Self> {
        match Vec::from_iter(word.split('/'))[..] {
            ["exclusive"] => Some(Self::Exclusive),
            ["rate", taken, total] => Some(Self::Rate {
                taken: taken.parse().ok()?,
                total: total.parse().ok()?,
            }),
            ["read"] => Some(Self::Read),
            [kind @ ("expirable" | "plain"), taken, total] => Some(Self::Permits {
                taken: taken.parse().ok()?,
                total: total.parse().ok()?,
                expire: kind == "expirable",
            }),
            _ => None,
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.at.as_nanos(), self.process)?;
        match &self.event {
            Event::Held(hold) => {
                write!(f, "held {} {} {}", hold.name, hold.serial, hold.mode)?;
                hold.token.map_or(Ok(()), |token| write!(f, " {token}"))
            }
            Event::Wrote {
                name,
                read,
                replaced,
            } => write!(f, "wrote {name} {read} {replaced}"),
            Event::Latch {
                name,
                count,
                expected,
            } => write!(f, "latch {name} {count} {expected}"),
            Event::Lost(loss) => {
                let times = [loss.granted_by, loss.begins_by, loss.found_by, loss.ends_by];
                let [granted, begins, found, ends] = times.map(|time| time.as_nanos());
                write!(f, "lost {granted} {begins} {found} {ends}")?;
                loss.name.iter().try_for_each(|name| write!(f, " {name}"))
            }
            Event::Queue { name, step } => write!(f, "queue {name} {step}"),
            Event::Unreached { name } => write!(f, "unreached {name}"),
            Event::Fault(text) => write!(f, "fault {text}"),
            Event::Calm { survivor } => write!(f, "calm {survivor}"),
            Event::Recovered { name } => write!(f, "recovered {name}"),
            Event::Counted {
                name,
                free,
                least,
                total,
            } => write!(f, "counted {name} {free} {least} {total}"),
            Event::Wrong(text) => write!(f, "wrong {}", text.replace(char::is_control, " ")),
        }
    }
}

impl Record {
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let time = |word: &str| word.parse().ok().map(Duration::from_nanos);
        let at = time(words.next()?)?;
        let process = words.next()?.parse().ok()?;
        let (kind, rest) = (words.next()?, Vec::from_iter(words));
        let event = match (kind, &rest[..]) {
            ("held", &[name, serial, mode, ref token @ ..]) => Event::Held(Hold {
                serial: serial.parse().ok()?,
                name: name.into(),
                mode: Mode::parse(mode)?,
                token: token.first().map(|token| token.parse()).transpose().ok()?,
            }),
            ("wrote", &[name, read, replaced]) => Event::Wrote {
                name: name.into(),
                read: read.parse().ok()?,
                replaced: replaced.parse().ok()?,
            },
            ("latch", &[name, count, expected]) => Event::Latch {
                name: name.into(),
                count: count.parse().ok()?,
                expected: expected.parse().ok()?,
            },
            ("lost", &[granted, begins, found, ends, ref name @ ..]) => Event::Lost(Loss {
                name: name.first().map(|&name| name.into()),
                granted_by: time(granted)?,
                begins_by: time(begins)?,
                found_by: time(found)?,
                ends_by: time(ends)?,
            }),
            ("queue", &[name, kind, ref numbers @ ..]) => Event::Queue {
                name: name.into(),
                step: Step::parse(kind, numbers)?,
            },
            ("unreached", &[name]) => Event::Unreached { name: name.into() },
            ("fault", text) => Event::Fault(text.join(" ")),
            ("calm", &[survivor]) => Event::Calm {
                survivor: survivor.parse().ok()?,
            },
            ("recovered", &[name]) => Event::Recovered { name: name.into() },
            ("counted", &[name, free, least, total]) => Event::Counted {
                name: name.into(),
                free: free.parse().ok()?,
                least: least.parse().ok()?,
                total: total.parse().ok()?,
            },
            ("wrong", text) => Event::Wrong(text.join(" ")),
            _ => return None,
        };
        Some(Self { at, process, event })
    }
}

/// One process's part of the history. It has no buffer, so what was recorded survives `SIGKILL`.
pub struct Journal {
    file: File,
    process: u32,
}

impl Journal {
    pub fn open(folder: &Path, process: u32) -> io::Result<Self> {
        let path = folder.join(format!("{process}.{EXTENSION}"));
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { file, process })
    }

    pub fn record(&self, event: Event) {
        self.record_at(now(), event);
    }

    pub fn record_at(&self, at: Duration, event: Event) {
        let process = self.process;
        let line = format!("{}\n", Record { at, process, event });
        let written = (&self.file).write_all(line.as_bytes());
        written.expect("the history can be written");
    }

    pub fn queue(&self, name: &str, step: Step) {
        let name = name.into();
        self.record(Event::Queue { name, step });
    }

    pub fn wrong(&self, what: impl fmt::Display) {
        self.record(Event::Wrong(what.to_string()));
    }
}

/// The records of all processes, in no order.
pub fn read(folder: &Path) -> Result<Vec<Record>> {
    let mut history = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path: PathBuf = entry?.path();
        if path.extension().is_some_and(|found| found == EXTENSION) {
            let text = fs::read_to_string(&path)?;
            // A kill can cut the last line short.
            let whole = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
            for line in whole.lines() {
                let unreadable = || format!("{} has the line {line:?}", path.display());
                history.push(Record::parse(line).ok_or_else(unreadable)?);
            }
        }
    }
    Ok(history)
}
