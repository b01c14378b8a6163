//! The servers and the contenders' processes. Processes stay for the whole run, so that a JVM stays warm.

use std::collections::hash_map::{Entry, HashMap};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use harness::peer::{PATIENCE, Peer};

use crate::contender::Contender;
use crate::load::Tally;
use crate::object::Object;
use crate::occupancy::Occupancy;
use crate::round::Round;
use crate::servers::{Servers, Setup};
use crate::workload::Workload;
use crate::{Result, worker};

/// Work before a round opens, in which threads start and queues fill. A quarter of the round at most.
const LEAD_IN: Duration = Duration::from_millis(250);
/// More for each task, where there are more than usual. A JVM starts its threads in the first half of that.
const LEAD_IN_A_TASK: Duration = Duration::from_micros(1200);
/// With tokio's coarse timer, lingering takes up to 1% of a round.
const LINGER: Duration = Duration::from_millis(1);
/// Time enough for more holders to gather than there are permits.
const SHARED_LINGER: Duration = Duration::from_millis(5);
const LINGER_EVERY: Duration = Duration::from_millis(250);
const WARM_UP_SLICE: Duration = Duration::from_millis(500);
/// Each object but the lock gets this part of the warm-up, on top. Most of its code is the lock's too.
const WARM_UP_PART: u32 = 5;

/// What one process does in a round.
pub struct Part {
    pub contender: Contender,
    /// Which of its team's.
    pub process: usize,
    pub length: Duration,
}

#[derive(Default)]
pub struct Arena {
    /// By team, and the servers that they started with. Dropped before the servers.
    workers: HashMap<(&'static str, Setup), Vec<Peer>>,
    servers: HashMap<Setup, Servers>,
    rounds_run: usize,
    warm_jvms: usize,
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

    /// Has each JVM that `measured` needs compile its paths, unless it has. It works alone, since one of several on a
    /// contended lock makes too few calls for that.
    pub fn warm_up(
        &mut self,
        styles: &[Contender],
        measured: &[Workload],
        time: Duration,
    ) -> Result<()> {
        if time.is_zero() {
            return Ok(());
        }
        let jvms = measured
            .iter()
            .map(|each| each.processes)
            .max()
            .unwrap_or(0);
        for jvm in self.warm_jvms..jvms {
            eprintln!("Warming up JVM {} of {jvms}", jvm + 1);
            self.exercise(styles, &[Workload::NAMES_64, Workload::HOT], jvm, time)?;
            for &workload in measured {
                if workload.object != Object::Lock && jvm < workload.processes {
                    self.exercise(styles, &[workload], jvm, time / WARM_UP_PART)?;
                }
            }
            self.warm_jvms += 1;
        }
        Ok(())
    }

    /// Goes round the styles and the workloads for `time`, and at least once.
    fn exercise(
        &mut self,
        styles: &[Contender],
        workloads: &[Workload],
        process: usize,
        time: Duration,
    ) -> Result<()> {
        let (began, count) = (Instant::now(), styles.len() * workloads.len());
        let mut slices = 0;
        while slices < count || began.elapsed() < time {
            let part = Part {
                contender: styles[slices % styles.len()].at_home(),
                process,
                length: WARM_UP_SLICE.min(time),
            };
            self.run_checked(workloads[slices % count / styles.len()], &[part])?;
            slices += 1;
        }
        Ok(())
    }

    /// Fails unless each check of exclusion that `measured` relies on catches an object that lets everyone in.
    pub fn prove_check(&mut self, measured: &[Workload]) -> Result<()> {
        let mut checks = vec![Workload::HOT];
        for &workload in measured.iter().filter(|each| each.object.excludes()) {
            let capacity = workload.object.capacity();
            if checks.iter().all(|each| each.object.capacity() != capacity) {
                checks.push(workload);
            }
        }
        checks
            .into_iter()
            .try_for_each(|workload| self.catch_no_lock(workload))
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
        let home = part.contender.at_home().setup;
        let urls = self.servers(home)?.urls.clone();
        let workers = self
            .workers
            .entry((part.contender.team(), home))
            .or_default();
        while workers.len() <= part.process {
            workers.push(start_worker(part.contender, &urls)?);
        }
        Ok(&mut workers[part.process])
    }

    fn run(&mut self, workload: Workload, parts: &[Part]) -> Result<Vec<Tally>> {
        for part in parts {
            self.prepare(part)?;
        }
        let mut lead_in = LEAD_IN.min(parts[0].length / 4);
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
            linger: linger(workload.object),
            work: workload.work,
        };
        for part in parts {
            round.length = part.length;
            self.send(part, &round)?;
        }

        // Parsing waits until every process has finished, so that it takes no time from them.
        let mut replies = Vec::new();
        for part in parts {
            replies.push(self.worker(part)?.outcome_within(part.length + PATIENCE));
        }
        let parse = |reply: std::result::Result<String, String>| Tally::from_line(&reply?);
        replies.into_iter().map(parse).collect()
    }

    /// Starts its process, and has that connect, before a round's clock runs.
    fn prepare(&mut self, part: &Part) -> Result<()> {
        let url = self.other_url(part.contender)?;
        let worker = self.worker(part)?;
        if let Some(url) = url {
            worker.send(&["benchAt", "connect", &url]);
            worker.outcome_within(PATIENCE)?;
        }
        Ok(())
    }

    /// Of its server, if its processes started with another.
    fn other_url(&mut self, contender: Contender) -> Result<Option<String>> {
        let urls = &self.servers(contender.setup)?.urls;
        Ok((contender != contender.at_home()).then(|| urls[0].clone()))
    }

    fn send(&mut self, part: &Part, round: &Round) -> Result<()> {
        let (style, url) = (part.contender.style, self.other_url(part.contender)?);
        let mut request = match &url {
            Some(url) => vec!["benchAt", style, url],
            None => vec!["bench", style],
        };
        let words = round.to_words()?;
        request.extend(words.iter().map(String::as_str));
        self.worker(part)?.send(&request);
        Ok(())
    }
}

fn linger(object: Object) -> Duration {
    match object.capacity() {
        1 => LINGER,
        _ if object.excludes() => SHARED_LINGER,
        _ => Duration::ZERO,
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
