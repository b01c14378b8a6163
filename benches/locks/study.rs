//! The measurements of ferrisson on one Redis that are no race between libraries.

use serde_json::Value;

use crate::options::Options;
use crate::scale::growth::{self, Case};
use crate::scale::{held, waiters};
use crate::{Result, allocations, java_waiter, ways};

#[derive(Clone, Copy)]
pub enum Study {
    JavaWaiter,
    Ways,
    Allocations,
    Waiters,
    Held,
    Growth(&'static Case),
}

impl Study {
    pub fn all() -> Vec<Self> {
        let own = [
            Self::JavaWaiter,
            Self::Ways,
            Self::Allocations,
            Self::Waiters,
            Self::Held,
        ];
        own.into_iter()
            .chain(growth::CASES.iter().map(Self::Growth))
            .collect()
    }

    /// Selects it on the command line, as a workload's does.
    pub fn key(self) -> &'static str {
        match self {
            Self::JavaWaiter => "java-waiter",
            Self::Ways => "ways",
            Self::Allocations => "allocations",
            Self::Waiters => "waiters",
            Self::Held => "held",
            Self::Growth(case) => case.key,
        }
    }

    pub fn groups(self) -> &'static [&'static str] {
        match self {
            Self::JavaWaiter => &[],
            Self::Ways | Self::Allocations => &["costs"],
            Self::Waiters | Self::Held => &["scale"],
            Self::Growth(_) => &["growth"],
        }
    }

    /// Prints its figures, and returns them.
    pub fn run(self, options: &Options) -> Result<Value> {
        match self {
            Self::JavaWaiter => java_waiter::run(options),
            Self::Ways => ways::run(options),
            Self::Allocations => allocations::run(options),
            Self::Waiters => waiters::run(options),
            Self::Held => held::run(options),
            Self::Growth(case) => growth::run(case, options),
        }
    }

    /// Fails if the figures show that the library did wrong. To be slow is not wrong.
    pub fn check(self, figures: &Value) -> Result<()> {
        match self {
            Self::Held => held::check(figures),
            Self::Growth(case) => growth::check(case, figures),
            _ => Ok(()),
        }
    }
}
