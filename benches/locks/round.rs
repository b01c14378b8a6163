//! What a worker process is asked to do, and what it answers. `BenchRound.java` reads and writes the same words.

use std::iter;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::Result;
use crate::load::Tally;
use crate::object::Object;

/// A worker starts at once, and counts the cycles that end within `length` after `opens`.
pub struct Round {
    pub occupancy: PathBuf,
    /// A lock's name is this and its number.
    pub prefix: String,
    pub tasks: usize,
    pub names: usize,
    pub object: Object,
    pub opens: SystemTime,
    pub length: Duration,
    /// This often, one holder in the process stays inside its lock for `linger`. Every other hold is too brief to
    /// meet a second holder, so these are what would expose a broken lock. Where holders share, all of them
    /// stay, for the first `linger` of each such period. Zero for an object that keeps nobody out.
    pub linger_every: Duration,
    pub linger: Duration,
    /// Every holder spins for this long.
    pub work: Duration,
}

impl Round {
    pub fn all_names(&self) -> Vec<String> {
        let name = |number| format!("{}{number}", self.prefix);
        (0..self.names).map(name).collect()
    }

    pub fn to_words(&self) -> Result<[String; 11]> {
        let micros = |duration: Duration| duration.as_micros().to_string();
        Ok([
            self.occupancy.display().to_string(),
            self.prefix.clone(),
            self.tasks.to_string(),
            self.names.to_string(),
            format!("{:?}", self.object),
            self.object.capacity().to_string(),
            micros(self.opens.duration_since(UNIX_EPOCH)?),
            micros(self.length),
            micros(self.linger_every),
            micros(self.linger),
            micros(self.work),
        ])
    }

    pub fn from_words(words: &[&str]) -> Result<Self> {
        let &[
            occupancy,
            prefix,
            tasks,
            names,
            object,
            _capacity,
            opens,
            length,
            every,
            linger,
            work,
        ] = words
        else {
            return Err(format!("not a round: {words:?}").into());
        };
        let micros = |word: &str| word.parse().map(Duration::from_micros);
        let known = Object::ALL
            .into_iter()
            .find(|each| format!("{each:?}") == object);
        Ok(Self {
            occupancy: occupancy.into(),
            prefix: prefix.to_owned(),
            tasks: tasks.parse()?,
            names: names.parse()?,
            object: known.ok_or("no such object")?,
            opens: UNIX_EPOCH + micros(opens)?,
            length: micros(length)?,
            linger_every: micros(every)?,
            linger: micros(linger)?,
            work: micros(work)?,
        })
    }
}

impl Tally {
    /// The cycles, the overlaps, and then each latency and how often it came. A million cycles have few different ones.
    pub fn into_line(mut self) -> String {
        self.latency_micros.sort_unstable();
        let mut line = format!("{} {}", self.cycles, self.overlaps);
        for equal in self.latency_micros.chunk_by(u64::eq) {
            line += &format!(" {} {}", equal[0], equal.len());
        }
        line
    }

    pub fn from_line(line: &str) -> Result<Self> {
        let numbers = line.split(' ').map(str::parse);
        let numbers = numbers.collect::<std::result::Result<Vec<u64>, _>>()?;
        let ([[cycles, overlaps], latencies @ ..], []) = numbers.as_chunks() else {
            return Err("a tally is not made of pairs".into());
        };
        let repeat = |&[micros, count]: &[u64; 2]| iter::repeat_n(micros, count as usize);
        Ok(Self {
            cycles: *cycles,
            overlaps: *overlaps,
            latency_micros: latencies.iter().flat_map(repeat).collect(),
        })
    }
}
