//! The servers and the contenders' processes. Processes stay for the whole run, so that a JVM stays warm.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use crate::contender::Contender;
use crate::load::Tally;
use crate::occupancy::Occupancy;
use crate::peer::{PATIENCE, Peer};
use crate::round::Round;
use crate::servers::{Servers, Setup};
use crate::workload::{Object, Workload};
use crate::{Result, worker};

/// Work before a round opens, in which threads start and queues fill.
const LEAD_IN: Duration = Duration::from_millis(250);
/// With tokio's coarse timer, lingering takes up to 1% of a round.
const LINGER: Duration = Duration::from_millis(1);
/// Time enough for more holders to gather than there are permits.
const SHARED_LINGER: Duration = Duration::from_millis(5);
const LINGER_EVERY: Duration = Duration::from_millis(250);
const WARM_UP_SLICE: Duration = Duration::from_millis(500);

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
        self.run_checked(contender, workload, 0..workload.processes, length)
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
                    self.run_checked(contender, workload, process..process + 1, WARM_UP_SLICE)?;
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
            if overlaps(&self.run(Contender::NO_LOCK, workload, 0..1, length)?) > 0 {
                return Ok(());
            }
        }
        let title = workload.title;
        Err(format!("the check of \"{title}\" did not notice that there was no lock").into())
    }

    fn run_checked(
        &mut self,
        contender: Contender,
        workload: Workload,
        processes: Range<usize>,
        length: Duration,
    ) -> Result<Vec<Tally>> {
        let context = format!("{} on \"{}\"", contender.key, workload.title);
        let tallies = self
            .run(contender, workload, processes, length)
            .map_err(|error| format!("{context}: {error}"))?;
        match overlaps(&tallies) {
            0 => Ok(tallies),
            count => Err(format!("{context}: a lock had too many holders {count} times").into()),
        }
    }

    fn run(
        &mut self,
        contender: Contender,
        workload: Workload,
        processes: Range<usize>,
        length: Duration,
    ) -> Result<Vec<Tally>> {
        let servers = match self.servers.entry(contender.setup) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(absent) => absent.insert(Servers::start(contender.setup)?),
        };
        let workers = self.workers.entry(contender.team()).or_default();
        while workers.len() < processes.end {
            workers.push(start_worker(contender, &servers.urls)?);
        }
        let workers = &mut workers[processes];

        self.rounds_run += 1;
        let occupancy = Occupancy::create_file(workload.names)?;
        let round = Round {
            occupancy: occupancy.path().to_owned(),
            // With a slash, so that a name is the same znode for Curator and for us.
            prefix: format!("/bench:{:04}:", self.rounds_run),
            tasks: workload.tasks,
            names: workload.names,
            object: workload.object,
            opens: SystemTime::now() + LEAD_IN,
            length,
            linger_every: LINGER_EVERY * workers.len() as u32,
            linger: if workload.object == Object::Lock {
                LINGER
            } else {
                SHARED_LINGER
            },
        };
        let words = round.to_words()?;
        let mut request = vec!["bench", contender.style];
        request.extend(words.iter().map(String::as_str));
        workers.iter_mut().for_each(|worker| worker.send(&request));

        // Parsing waits until every process has finished, so that it takes no time from them.
        let replies: Vec<_> = workers
            .iter_mut()
            .map(|worker| worker.outcome_within(length + PATIENCE))
            .collect();
        let parse = |reply: std::result::Result<String, String>| Tally::from_line(&reply?);
        replies.into_iter().map(parse).collect()
    }
}

fn start_worker(contender: Contender, urls: &[String]) -> Result<Peer> {
    if contender.is_java() {
        return Ok(Peer::java(&urls[0], &[]));
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.args([worker::FLAG, contender.library]).args(urls);
    Ok(Peer::spawn(&mut command))
}

fn overlaps(tallies: &[Tally]) -> u64 {
    tallies.iter().map(|tally| tally.overlaps).sum()
}
