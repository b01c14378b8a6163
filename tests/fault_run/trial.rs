//! The run on one backend: faults, calm, the search for leftovers, and the verdict.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;
use std::{fmt, iter, thread};

use fastrand::Rng;
use harness::timing::{PATIENCE, SLACK};
use parking_lot::Mutex;

use crate::board::{Board, Tally};
use crate::checker::{Breach, Verdict, check};
use crate::fleet::{CLIENTS, ClientFault, Fleet};
use crate::history::{self, CONTROLLER, Event, Journal, Record};
use crate::network::Network;
use crate::options::Options;
use crate::pace::{FAIR_LOCK_PATIENCE, LEASE, comes_true, millis};
use crate::progress::{Countdown, Progress, Share};
use crate::servers::{Backend, Context, Servers};
use crate::{Result, java};

pub struct Outcome {
    pub verdict: Verdict,
    pub faults: BTreeMap<String, u64>,
    pub board: Board,
}

struct Trial<'a> {
    backend: &'a Backend,
    options: &'a Options,
    progress: &'a Progress,
    network: &'a Network,
    journal: Journal,
    board: Board,
    faults: Mutex<BTreeMap<String, u64>>,
}

pub fn run(
    backend: &Backend,
    options: &Options,
    progress: &Progress,
    network: &Network,
    folder: &Path,
) -> Result<Outcome> {
    let countdowns = [
        &progress.starting,
        &progress.incomplete,
        &progress.under_faults,
    ];
    let shares = countdowns.map(Countdown::share);
    let trial = Trial {
        backend,
        options,
        progress,
        network,
        journal: Journal::open(folder, CONTROLLER)?,
        board: Board::open(folder)?,
        faults: Mutex::default(),
    };
    if let Err(error) = unless_it_panics(|| trial.conduct(folder, shares)) {
        trial.journal.wrong(error);
    }
    // The last fault is a kill, which may leave a holder, and waiters in two places of a queue.
    let recovery_limit =
        |name: &str| LEASE + SLACK + FAIR_LOCK_PATIENCE * 2 * name.contains("fair").into();
    let mut verdict = check(&history::read(folder)?, recovery_limit);
    if backend.has_queues && verdict.queues.delayed == 0 {
        verdict.report(Breach::Wrong, "no delayed item arrived in a queue");
    }
    Ok(Outcome {
        verdict,
        faults: trial.faults.into_inner(),
        board: trial.board,
    })
}

/// The servers' starters panic when they give up.
fn unless_it_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the harness panicked".into()))
}

/// Endless shuffled rounds of all kinds, so that even a short run has each.
fn deal<T: Copy>(mut kinds: Vec<T>, mut rng: Rng) -> impl Iterator<Item = T> {
    let round = move || {
        rng.shuffle(&mut kinds);
        kinds.clone()
    };
    iter::repeat_with(round).flatten()
}

impl Trial<'_> {
    fn conduct(
        &self,
        folder: &Path,
        [starting, incomplete, under_faults]: [Share<'_>; 3],
    ) -> Result<()> {
        // A backend gets the same faults whichever others run beside it.
        let salt = |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(u64::from(byte));
        let mut rng = Rng::with_seed(self.backend.key.bytes().fold(self.options.seed, salt));
        let mut servers = (self.backend.start)();
        let routes = &Vec::from_iter((0..CLIENTS).map(|_| servers.route()));
        let (key, load) = (self.backend.key, self.options.load.eased(self.backend.cost));
        let mut fleet = Fleet::new(key, load, routes, folder, &self.journal);
        if let Some(url) = servers.java_url() {
            fleet.start_java(url, &mut rng)?;
            let has_java =
                |records: Vec<Record>| records.iter().any(|it| it.process >= java::FIRST_NUMBER);
            if !comes_true(6, || history::read(folder).is_ok_and(has_java)) {
                return Err("Java was granted no lock before the faults".into());
            }
        }
        drop(starting);
        self.progress.starting.wait();
        fleet.start(&mut rng)?;
        if !comes_true(3, || self.board.total(Tally::Grants) > 0) {
            return Err("no lock was granted before the faults".into());
        }

        let context = &Context {
            journal: &self.journal,
            board: &self.board,
            network: self.network,
            routes,
            clients: &Mutex::new(()),
        };
        let kinds = ClientFault::ALL.len() + servers.faults().len();
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel();
            let (servers, forked) = (&mut *servers, rng.fork());
            let other = scope.spawn(move || self.harass_servers(servers, context, forked, ended));
            self.harass_clients(&mut fleet, context, rng, kinds, incomplete, || {
                other.is_finished()
            })
        })?;

        drop(under_faults);
        self.progress.under_faults.wait();
        let survivors = fleet.calm_down()? as u64;
        comes_true(3, || self.board.total(Tally::ClientsRecovered) == survivors);
        if !comes_true(1, || servers.leftovers().is_ok_and(|left| left.is_empty())) {
            for left in servers.leftovers()? {
                self.journal.wrong(format!("left over: {left}"));
            }
        }
        fleet.dismiss();
        Ok(())
    }

    /// Goes on until the run has had its faults, of all `kinds`, and its grants.
    fn harass_clients(
        &self,
        fleet: &mut Fleet<'_>,
        context: &Context<'_>,
        mut rng: Rng,
        kinds: usize,
        incomplete: Share<'_>,
        has_failed: impl Fn() -> bool,
    ) -> Result<()> {
        let (mut grants, mut last_grant, mut incomplete) = (0, Instant::now(), Some(incomplete));
        for fault in deal(ClientFault::ALL.to_vec(), rng.fork()) {
            thread::sleep(millis(&mut rng, 50..=450));
            let turn = context.clients.lock();
            fleet.inject(fault, &mut rng)?;
            drop(turn);
            self.count(fault);
            if matches!(fault, ClientFault::KillClient) {
                self.board.add(Tally::Kills);
            }

            let new = self.board.total(Tally::Grants) - grants;
            grants += new;
            self.progress.add(new, 0);
            if new > 0 {
                last_grant = Instant::now();
            } else if last_grant.elapsed() > PATIENCE * 6 {
                return Err("no lock was granted for a minute".into());
            }
            incomplete.take_if(|_| self.faults.lock().len() == kinds);
            if self.progress.is_enough() || has_failed() {
                break;
            }
        }
        Ok(())
    }

    /// One at a time, at the same time as the faults of clients.
    fn harass_servers(
        &self,
        servers: &mut dyn Servers,
        context: &Context<'_>,
        mut rng: Rng,
        ended: mpsc::Receiver<()>,
    ) {
        for fault in deal(servers.faults(), rng.fork()) {
            let pause = millis(&mut rng, 500..=2000);
            if ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            self.journal.record(Event::Fault(format!("{fault:?}")));
            servers.inject(fault, &mut rng, context);
            self.count(fault);
        }
    }

    fn count(&self, fault: impl fmt::Debug) {
        self.progress.add(0, 1);
        *self.faults.lock().entry(format!("{fault:?}")).or_default() += 1;
    }
}
