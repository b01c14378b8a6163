//! The command line.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness::flags::{self, number};

use crate::Result;
use crate::contender::{BACKENDS, Backend, Contender};
use crate::scale::WATCHDOG;
use crate::workload::{Study, Workload};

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
}

impl Options {
    pub fn parse(arguments: &[&str]) -> Result<Self> {
        // `cargo bench` passes this flag.
        let measures = arguments.contains(&"--bench");
        let words = arguments.iter().copied().filter(|&word| word != "--bench");
        let time = |seconds| Duration::from_millis(if measures { seconds * 1000 } else { 100 });
        let size = |full: usize| if measures { full } else { full / 100 };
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
            held: vec![size(10_000), size(100_000)],
            hold: time(3 * WATCHDOG.as_secs()),
            waiters: size(10_000),
            listen: time(15),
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
            _ => return Err("no such option".into()),
        }
        Ok(())
    }

    fn choose_workloads(&mut self, list: &str) -> Result<()> {
        let workloads = Workload::ALL.map(|each| [each.key, each.group, "all"]);
        let studies = Study::ALL.map(|each| [each.key(), each.group(), "all"]);
        let all = [&workloads[..], &studies].concat();
        let chosen = select(&all, list, |names, key| names.contains(&key))?;
        let is_chosen = |key| chosen.iter().any(|names| names[0] == key);
        self.workloads = Workload::ALL.to_vec();
        self.workloads.retain(|each| is_chosen(each.key));
        self.studies = Study::ALL.to_vec();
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
    let workloads = Workload::ALL.map(|w| format!("  {:<13}{:<9}{}\n", w.key, w.group, w.title));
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
  --warm-up S         seconds of work for each JVM before it is measured (30)
  --out DIR           for results.json and each backend's chart, which replace those there (target/bench)

Workloads and their groups:
{workloads}
These run once on one Redis, whatever the backends and contenders:
  java-waiter           how long a Redisson thread waits for a lock that 64 ferrisson tasks saturate
    --java-wait S       for how long it goes on asking (20)
  waiters      scale    what waiters send while their locks stay held: with a name each, and on one name
    --waiters N         how many wait (10000)
    --listen S          for how long commands are counted, before the first TTL check (15)
  held         scale    what held locks cost a client, and whether it loses any; needs Linux
    --held LIST         how many locks each client holds (10000,100000)
    --hold S            for how long; it renews every 10 s (90)

Backends:
{backends}
The shared workloads are for ferrisson and Redisson on the backend redis.
busy-poll is ferrisson with that setting at 300 µs. MySQL and ZooKeeper need their features.
Redisson needs Maven and a JDK; FERRISSON_REDISSON_VERSION picks its version."
    )
}
