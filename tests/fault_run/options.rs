//! The command line.

use std::time::Duration;

use harness::flags::{self, number};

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
        let words = arguments.iter().copied();
        flags::parse(words, &usage(), |flag, value| options.set(flag, value))?;
        Ok(options)
    }

    fn set(&mut self, flag: &str, value: &str) -> Result<()> {
        let any_number = || number(value, 0..=u64::MAX);
        match flag {
            "--seed" => self.seed = any_number()?,
            "--long" => {
                (self.seed, self.grants, self.faults) = (any_number()?, 2_000_000, 4_000);
                (self.load.pause, self.load.crowd) = (Duration::from_millis(10), 64);
            }
            "--pause" => self.load.pause = Duration::from_millis(number(value, 0..=1000)?),
            "--crowd" => self.load.crowd = number(value, 0..=Load::LARGEST_CROWD)?,
            "--grants" => self.grants = any_number()?,
            "--faults" => self.faults = any_number()?,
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
