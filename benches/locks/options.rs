//! The command line.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::Result;
use crate::contender::{BACKENDS, Backend, Contender};
use crate::workload::Workload;

pub struct Options {
    pub workloads: Vec<Workload>,
    pub backends: Vec<Backend>,
    contenders: Vec<Contender>,
    pub rounds: usize,
    pub round_length: Duration,
    /// For each JVM.
    pub warm_up: Duration,
}

impl Options {
    pub fn parse(arguments: &[&str]) -> Result<Self> {
        // `cargo bench` passes this flag. Under `cargo test`, a moment of everything shows that it works.
        let measures = arguments.contains(&"--bench");
        let (rounds, round_millis, warm_up_seconds) =
            if measures { (5, 2000, 30) } else { (1, 100, 0) };
        let mut options = Self {
            workloads: workloads(if measures { "locks" } else { "all" })?,
            backends: BACKENDS[..if measures { 1 } else { BACKENDS.len() }].to_vec(),
            contenders: all_contenders(),
            rounds,
            round_length: Duration::from_millis(round_millis),
            warm_up: Duration::from_secs(warm_up_seconds),
        };

        let mut words = arguments.iter().copied().filter(|&word| word != "--bench");
        while let Some(word) = words.next() {
            let (flag, value) = word
                .split_once('=')
                .unwrap_or_else(|| (word, words.next().unwrap_or_default()));
            options
                .set(flag, value)
                .map_err(|problem| format!("{flag}: {problem}\n\n{}", usage()))?;
        }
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
            "--workloads" => self.workloads = workloads(value)?,
            "--backends" => {
                self.backends = select(BACKENDS, value, |b, key| b.key == key || key == "all")?
            }
            "--contenders" => {
                self.contenders = select(&all_contenders(), value, |c, key| {
                    c.key == key || c.team() == key
                })?
            }
            "--rounds" => {
                let rounds = value.parse().ok().filter(|n| (1..=1000).contains(n));
                self.rounds = rounds.ok_or("expected a number from 1 to 1000")?;
            }
            "--seconds" => self.round_length = seconds(value, 0.01..=600.0)?,
            "--warm-up" => self.warm_up = seconds(value, 0.0..=600.0)?,
            _ => return Err("no such option".into()),
        }
        Ok(())
    }
}

fn workloads(list: &str) -> Result<Vec<Workload>> {
    select(&Workload::ALL, list, |w, key| {
        [w.key, w.group(), "all"].contains(&key)
    })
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
    match value.parse() {
        Ok(seconds) if range.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("expected seconds from {} to {}", range.start(), range.end()).into()),
    }
}

pub fn usage() -> String {
    let workloads = Workload::ALL.map(|workload| workload.key).join(",");
    let backends: Vec<_> = BACKENDS.iter().map(|backend| backend.key).collect();
    let contenders: BTreeSet<_> = all_contenders().iter().map(|each| each.key).collect();
    let (backends, contenders) = (backends.join(","), Vec::from_iter(contenders).join(","));
    format!(
        "Usage: cargo bench -- [OPTIONS]
  --backends LIST     of {backends}, or all (redis)
  --workloads LIST    of {workloads};
                      locks is the first five, shared the others, or all (locks)
  --contenders LIST   of {contenders}; redisson is both (all)
  --rounds N          for each workload and contender (5)
  --seconds S         the length of a round (2)
  --warm-up S         seconds of work for each JVM before it is measured (30)
The shared workloads are for ferrisson and Redisson on one Redis.
no-busy-poll is ferrisson with that setting off. MySQL and ZooKeeper need their features.
Redisson needs Maven and a JDK; FERRISSON_REDISSON_VERSION picks its version."
    )
}
