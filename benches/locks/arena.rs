//! The servers and the contenders' processes. Processes stay for the whole run, so that a JVM stays warm.

use std::collections::hash_map::{Entry, HashMap};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use harness::peer::{PATIENCE, Peer};

use crate::contender::Contender;
use crate::load::Tally;
use crate::occupancy::Occupancy;
use crate::round::Round;
use crate::servers::{Servers, Setup};
use crate::workload::{Object, Workload};
use crate::{Result, worker};

/// Work before a round opens, in which threads start and queues fill.
const LEAD_IN: Duration = Duration::from_millis(250);
/// More for each task, where there are more than usual. A JVM starts its threads in the first half of that.
const LEAD_IN_A_TASK: Duration = Duration::from_micros(1200);
/// With tokio's coarse timer, lingering takes up to 1% of a round.
const LINGER: Duration = Duration::from_millis(1);
/// Time enough for more holders to gather than there are permits.
const SHARED_LINGER: Duration = Duration::from_millis(5);
const LINGER_EVERY: Duration = Duration::from_millis(250);
const WARM_UP_SLICE: Duration = Duration::from_millis(500);

/// What one process does in a round.
pub struct Part {
    pub contender: Contender,
    /// Which of its team's.
    pub process: usize,
    pub length: Duration,
}

#[derive(Default)]
pub struct Arena {
    /// By team. Dropped before the servers.
    workers: HashMap<&'static str, Vec<Peer>>,
    servers: HashMap<Setup, Servers>,
    rounds_run: usize,
}

impl Arena {
    /// Runs one round, and returns each process's tally. Fails if too many holders met.
    pub fn measure(
        &mut self,
        contender: Contender,
        workload: Workload,
        length: Duration,
    ) -> Result<Vec<Tally>> {
        let part = |process| Part {
            contender,
            process,
            length,
        };
        self.run_checked(workload, &Vec::from_iter((0..workload.processes).map(part)))
    }

    /// Has one JVM compile its paths for free and for contended locks. It works alone, since one of several on a
    /// contended lock makes too few calls for that.
    pub fn warm_up(
        &mut self,
        styles: &[Contender],
        measured: &[Workload],
        process: usize,
        time: Duration,
    ) -> Result<()> {
        let mut exercises = Vec::new();
        for &workload in measured.iter().filter(|each| process < each.processes) {
            match workload.object {
                Object::Lock if exercises.contains(&Workload::HOT) => {}
                Object::Lock => exercises.extend([Workload::NAMES_64, Workload::HOT]),
                _ => exercises.push(workload),
            }
        }
        let began = Instant::now();
        while began.elapsed() < time {
            for &contender in styles {
                for &workload in &exercises {
                    let part = Part {
                        contender,
                        process,
                        length: WARM_UP_SLICE,
                    };
                    self.run_checked(workload, &[part])?;
                }
            }
        }
        Ok(())
    }

    /// Fails unless, for each object that is measured, the check of exclusion catches one that lets everyone in.
    pub fn prove_check(&mut self, measured: &[Workload]) -> Result<()> {
        let shared = measured.iter().filter(|each| each.object != Object::Lock);
        shared
            .chain([&Workload::HOT])
            .try_for_each(|&workload| self.catch_no_lock(workload))
    }

    fn catch_no_lock(&mut self, workload: Workload) -> Result<()> {
        // A busy machine may give a worker no time in a short round.
        for length in [50, 500, 5000].map(Duration::from_millis) {
            let part = Part {
                contender: Contender::NO_LOCK,
                process: 0,
                length,
            };
            if overlaps(&self.run(workload, &[part])?) > 0 {
                return Ok(());
            }
        }
        let title = workload.title;
        Err(format!("the check of \"{title}\" did not notice that there was no lock").into())
    }

    /// Returns each part's tally. Fails if too many holders met.
    pub fn run_checked(&mut self, workload: Workload, parts: &[Part]) -> Result<Vec<Tally>> {
        let context = format!("{} on \"{}\"", parts[0].contender.key, workload.title);
        let tallies = self
            .run(workload, parts)
            .map_err(|error| format!("{context}: {error}"))?;
        match overlaps(&tallies) {
            0 => Ok(tallies),
            count => Err(format!("{context}: a lock had too many holders {count} times").into()),
        }
    }

    /// Starts them, unless they run.
    pub fn servers(&mut self, setup: Setup) -> Result<&Servers> {
        Ok(match self.servers.entry(setup) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(absent) => absent.insert(Servers::start(setup)?),
        })
    }

    /// Starts it, unless it runs.
    fn worker(&mut self, part: &Part) -> Result<&mut Peer> {
        let urls = self.servers(part.contender.setup)?.urls.clone();
        let workers = self.workers.entry(part.contender.team()).or_default();
        while workers.len() <= part.process {
            workers.push(start_worker(part.contender, &urls)?);
        }
        Ok(&mut workers[part.process])
    }

    fn run(&mut self, workload: Workload, parts: &[Part]) -> Result<Vec<Tally>> {
        for part in parts {
            self.worker(part)?;
        }
        let mut lead_in = LEAD_IN;
        if workload.tasks > Workload::NAMES_256.tasks {
            lead_in += LEAD_IN_A_TASK * workload.tasks as u32;
        }
        self.rounds_run += 1;
        let occupancy = Occupancy::create_file(workload.names)?;
        let mut round = Round {
            occupancy: occupancy.path().to_owned(),
            // With a slash, so that a name is the same znode for Curator and for us.
            prefix: format!("/bench:{:04}:", self.rounds_run),
            tasks: workload.tasks,
            names: workload.names,
            object: workload.object,
            opens: SystemTime::now() + lead_in,
            length: Duration::ZERO,
            linger_every: LINGER_EVERY * parts.len() as u32,
            linger: if workload.object == Object::Lock {
                LINGER
            } else {
                SHARED_LINGER
            },
            work: workload.work,
        };
        for part in parts {
            round.length = part.length;
            let words = round.to_words()?;
            let mut request = vec!["bench", part.contender.style];
            request.extend(words.iter().map(String::as_str));
            self.worker(part)?.send(&request);
        }

        // Parsing waits until every process has finished, so that it takes no time from them.
        let mut replies = Vec::new();
        for part in parts {
            replies.push(self.worker(part)?.outcome_within(part.length + PATIENCE));
        }
        let parse = |reply: std::result::Result<String, String>| Tally::from_line(&reply?);
        replies.into_iter().map(parse).collect()
    }
}

fn start_worker(contender: Contender, urls: &[String]) -> Result<Peer> {
    if contender.is_java() {
        return Ok(Peer::java(&urls.join(" "), &["-Dpeer.fullPools=true"]));
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.args([worker::FLAG, contender.library]).args(urls);
    Ok(Peer::spawn(&mut command))
}

fn overlaps(tallies: &[Tally]) -> u64 {
    tallies.iter().map(|tally| tally.overlaps).sum()
}
