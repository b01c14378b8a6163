//! How far a run has come, over all its backends.
//!
//! They all start their Rust clients together, since a JVM takes many times as long to start under their load. They also end
//! their faults together. Recovery is timed, and would otherwise be slowed by the load of the others.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;

use harness::timing::TICK;

use crate::options::Options;

pub struct Progress {
    grants_left: AtomicU64,
    faults_left: AtomicU64,
    /// The backends whose servers or Java client are still starting.
    pub starting: Countdown,
    /// The backends that have yet to meet some kind of fault.
    pub incomplete: Countdown,
    /// The backends whose faults have yet to end.
    pub under_faults: Countdown,
}

impl Progress {
    pub fn new(options: &Options) -> Self {
        Self {
            grants_left: options.grants.into(),
            faults_left: options.faults.into(),
            starting: Countdown(options.backends.len().into()),
            incomplete: Countdown(options.backends.len().into()),
            under_faults: Countdown(options.backends.len().into()),
        }
    }

    pub fn add(&self, grants: u64, faults: u64) {
        for (left, done) in [(&self.grants_left, grants), (&self.faults_left, faults)] {
            let _ = left.fetch_update(SeqCst, SeqCst, |left| Some(left.saturating_sub(done)));
        }
    }

    pub fn is_enough(&self) -> bool {
        let left = self.grants_left.load(SeqCst) + self.faults_left.load(SeqCst);
        left == 0 && self.incomplete.0.load(SeqCst) == 0
    }
}

pub struct Countdown(AtomicUsize);

/// One backend's step of a countdown, which it takes when this is dropped, and so also if it fails.
pub struct Share<'a>(&'a Countdown);

impl Countdown {
    pub fn share(&self) -> Share<'_> {
        Share(self)
    }

    pub fn wait(&self) {
        while self.0.load(SeqCst) > 0 {
            thread::sleep(TICK * 10);
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}
