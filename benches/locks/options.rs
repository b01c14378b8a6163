//! The command line.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness::flags::{self, number};

use crate::Result;
use crate::contender::{BACKENDS, Backend, Contender};
use crate::scale::growth::CASES;
use crate::study::Study;
use crate::workload::Workload;

pub struct Options {
    /// As typed.
    pub arguments: Vec<String>,
    /// False under `cargo test`, where a moment of everything shows that it works.
    pub measures: bool,
    pub out: PathBuf,
    pub workloads: Vec<Workload>,
    pub studies: Vec<Study>,
    pub backends: Vec<Backend>,
    contenders: Vec<Contender>,
    pub rounds: usize,
    pub round_length: Duration,
    /// For each JVM.
    pub warm_up: Duration,
    /// For how long the Java waiter goes on asking.
    pub java_wait: Duration,
    /// How many locks each holding client takes.
    pub held: Vec<usize>,
    pub hold: Duration,
    pub waiters: usize,
    /// For how long the waiters' commands are counted.
    pub listen: Duration,
    /// How long an outage or a long hold lasts in a case of growth.
    pub stay: Duration,
    /// How much longer than `stay` such a case may take.
    pub limit: Duration,
}

impl Options {
    pub fn parse(arguments: &[&str]) -> Result<Self> {
        // `cargo bench` passes this flag.
        let measures = arguments.contains(&"--bench");
        let words = arguments.iter().copied().filter(|&word| word != "--bench");
        let time =
            |seconds: u64| Duration::from_millis(if measures { seconds * 1000 } else { 100 });
        let mut options = Self {
            arguments: words.clone().map(str::to_owned).collect(),
            measures,
            out: Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench"),
            workloads: Vec::new(),
            studies: Vec::new(),
            backends: BACKENDS[..if measures { 1 } else { BACKENDS.len() }].to_vec(),
            contenders: all_contenders(),
            rounds: if measures { 5 } else { 1 },
            round_length: time(2),
            warm_up: Duration::from_secs(if measures { 30 } else { 0 }),
            java_wait: time(20),
            held: if measures {
                vec![100_000, 1_000_000]
            } else {
                vec![100, 1000]
            },
            hold: time(40),
            waiters: if measures { 10_000 } else { 100 },
            listen: time(15),
            stay: time(12),
            limit: Duration::from_secs(if measures { 20 } else { 5 }),
        };
        options.choose_workloads(if measures { "locks" } else { "all" })?;

        flags::parse(words, &usage(), |flag, value| options.set(flag, value))?;
        Ok(options)
    }

    pub fn contenders_of(&self, backend: &Backend) -> Vec<Contender> {
        let chosen = backend
            .contenders
            .iter()
            .filter(|each| self.contenders.contains(each));
        chosen.copied().collect()
    }

    pub fn workloads_of(&self, contender: Contender) -> Vec<Workload> {
        let mut workloads = self.workloads.clone();
        workloads.retain(|workload| contender.is_measured_on(workload.object));
        workloads
    }

    fn set(&mut self, flag: &str, value: &str) -> Result<()> {
        match flag {
            "--workloads" => self.choose_workloads(value)?,
            "--backends" => {
                self.backends = select(BACKENDS, value, |b, key| b.key == key || key == "all")?
            }
            "--contenders" => {
                self.contenders = select(&all_contenders(), value, |c, key| {
                    c.key == key || c.team() == key
                })?
            }
            "--out" if value.is_empty() => return Err("expected a folder".into()),
            "--out" => self.out = value.into(),
            "--rounds" => self.rounds = number(value, 1..=1000)?,
            "--seconds" => self.round_length = seconds(value, 0.01..=600.0)?,
            "--warm-up" => self.warm_up = seconds(value, 0.0..=600.0)?,
            "--java-wait" => self.java_wait = seconds(value, 0.01..=600.0)?,
            "--held" => {
                let sizes = value.split(',').map(|size| number(size, 1..=1_000_000));
                self.held = sizes.collect::<Result<_>>()?;
            }
            "--hold" => self.hold = seconds(value, 0.01..=600.0)?,
            "--waiters" => self.waiters = number(value, 1..=100_000)?,
            "--listen" => self.listen = seconds(value, 0.01..=25.0)?,
            "--stay" => self.stay = seconds(value, 0.01..=300.0)?,
            "--limit" => self.limit = seconds(value, 0.01..=300.0)?,
            _ => return Err("no such option".into()),
        }
        Ok(())
    }

    fn choose_workloads(&mut self, list: &str) -> Result<()> {
        let workloads = Workload::ALL.map(|each| (each.key, each.groups));
        let mut all = workloads.to_vec();
        all.extend(Study::all().iter().map(|each| (each.key(), each.groups())));
        let chosen = select(&all, list, |&(own, groups), key| {
            key == own || key == "all" || groups.contains(&key)
        })?;
        let is_chosen = |key| chosen.iter().any(|each| each.0 == key);
        self.workloads = Workload::ALL.to_vec();
        self.workloads.retain(|each| is_chosen(each.key));
        self.studies = Study::all();
        self.studies.retain(|each| is_chosen(each.key()));
        Ok(())
    }
}

fn all_contenders() -> Vec<Contender> {
    BACKENDS
        .iter()
        .flat_map(|backend| backend.contenders)
        .copied()
        .collect()
}

fn select<T: Copy>(all: &[T], list: &str, matches: impl Fn(&T, &str) -> bool) -> Result<Vec<T>> {
    let keys = || list.split(',');
    if let Some(unknown) = keys().find(|key| !all.iter().any(|item| matches(item, key))) {
        return Err(format!("there is no {unknown:?}").into());
    }
    let listed = |item: &T| keys().any(|key| matches(item, key));
    Ok(all.iter().copied().filter(listed).collect())
}

fn seconds(value: &str, range: RangeInclusive<f64>) -> Result<Duration> {
    number(value, range).map(Duration::from_secs_f64)
}

pub fn usage() -> String {
    let workloads =
        Workload::ALL.map(|w| format!("  {:<15}{:<16}{}\n", w.key, w.groups.join(","), w.title));
    let cases = String::from_iter(
        CASES
            .iter()
            .map(|case| format!("  {:<17}{}\n", case.key, case.title)),
    );
    let backends = BACKENDS
        .iter()
        .map(|b| format!("  {:<13}{}\n", b.key, b.title));
    let (workloads, backends) = (workloads.concat(), String::from_iter(backends));
    let contenders: BTreeSet<_> = all_contenders().iter().map(|each| each.key).collect();
    let contenders = Vec::from_iter(contenders).join(",");
    format!(
        "Usage: cargo bench -- [OPTIONS]
  --workloads LIST    of the workloads and groups below, or all (locks)
  --backends LIST     of those below, or all (redis)
  --contenders LIST   of {contenders}; redisson is both (all)
  --rounds N          for each workload and contender (5)
  --seconds S         the length of a round (2)
  --warm-up S         seconds of locking for each JVM, and a fifth of that for each other object (30)
  --out DIR           for the files below, which replace those there (target/bench)

It writes results.json and a chart for each backend. links.svg and links.md have redis and distant side by side.

Workloads and their groups:
{workloads}
These run once on one Redis, whatever the backends and contenders:
  java-waiter           how long a Redisson thread waits for a lock that 64 ferrisson tasks saturate
    --java-wait S       for how long it goes on asking (20)
  ways         costs    a dropped guard, with_lock, a new handle and a new name each time, beside the plain calls
  allocations  costs    allocations a cycle, for 1 task and for 256 with a name each
  waiters      scale    what waiters send while their locks stay held: with a name each, and on one name
    --waiters N         how many wait (10000)
    --listen S          for how long commands are counted, before the first TTL check (15)
  held         scale    what held locks cost a client, and whether it loses any; needs Linux
    --held LIST         how many locks each client holds (100000,1000000)
    --hold S            for how long; it renews every 10 s (40)

So do those of the group growth, each at n and at 10 n. They need Linux:
{cases}    --stay S            how long an outage or the guard lasts (12)
    --limit S           how much longer than that a run may take, before it is ended as over the limit (20)

Backends:
{backends}
Workloads of anything but the plain lock are for ferrisson and Redisson, on redis and distant.
redis-rs runs only the group data, as plain commands over one multiplexed connection.
busy-poll is ferrisson with that setting at 300 µs. MySQL and ZooKeeper need their features.
Redisson needs Maven and a JDK; FERRISSON_REDISSON_VERSION picks its version."
    )
}
