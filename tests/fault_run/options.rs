//! The command line.

use std::time::Duration;

use crate::Result;
use crate::pace::Load;
use crate::servers::{BACKENDS, Backend};

pub struct Options {
    pub seed: u64,
    pub backends: Vec<&'static Backend>,
    /// The least for all backends together.
    pub grants: u64,
    /// The same. Each backend also meets each kind of fault.
    pub faults: u64,
    pub load: Load,
}

impl Options {
    pub fn parse(arguments: &[&str]) -> Result<Self> {
        let mut options = Self {
            seed: 1,
            backends: BACKENDS.iter().collect(),
            grants: 0,
            load: Load {
                pause: Duration::from_millis(300),
                crowd: 0,
            },
            faults: 0,
        };
        let mut words = arguments.iter().copied();
        while let Some(word) = words.next() {
            let (flag, value) = word
                .split_once('=')
                .unwrap_or_else(|| (word, words.next().unwrap_or_default()));
            options
                .set(flag, value)
                .map_err(|problem| format!("{flag:?}: {problem}\n\n{}", usage()))?;
        }
        Ok(options)
    }

    fn set(&mut self, flag: &str, value: &str) -> Result<()> {
        let number = || value.parse().map_err(|_| "expected a whole number");
        let up_to = |most: u32| {
            let small = value.parse::<u32>().ok().filter(|number| *number <= most);
            small.ok_or(format!("expected a whole number up to {most}"))
        };
        match flag {
            "--seed" => self.seed = number()?,
            "--long" => {
                (self.seed, self.grants, self.faults) = (number()?, 2_000_000, 4_000);
                (self.load.pause, self.load.crowd) = (Duration::from_millis(10), 64);
            }
            "--pause" => self.load.pause = Duration::from_millis(up_to(1000)?.into()),
            "--crowd" => self.load.crowd = up_to(Load::LARGEST_CROWD)?,
            "--grants" => self.grants = number()?,
            "--faults" => self.faults = number()?,
            "--backends" => {
                self.backends = value
                    .split(',')
                    .map(Backend::named)
                    .collect::<Result<_>>()?;
            }
            _ => return Err("no such option".into()),
        }
        Ok(())
    }
}

pub fn usage() -> String {
    let backends = Vec::from_iter(BACKENDS.iter().map(|backend| backend.key)).join(",");
    format!(
        "Usage: cargo test --all-features --test fault_run -- [OPTIONS]
  --seed N          picks the faults and the calls (1)
  --long N          short for --seed N --faults 4000 --grants 2000000 --pause 10 --crowd 64
  --backends LIST   of {backends} (all)
  --faults N        the least for all backends together, each of which meets each kind (0)
  --grants N        the least for all backends together (0)
  --pause MS        the mean time between two calls of a task (300)
  --crowd N         more tasks in each client, on more locks (0)"
    )
}
