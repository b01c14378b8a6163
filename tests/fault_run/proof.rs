//! Shows that a run can fail: the same records and checker must catch a naive lock under a frozen holder.

use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::redis_server::RedisServer;
use harness::timing::PATIENCE;
use tempfile::TempDir;

use crate::checker::{Breach, check};
use crate::fleet::{CLIENTS, ClientFault, Fleet};
use crate::history::{self, CONTROLLER, Journal};
use crate::pace::Load;
use crate::servers::Route;
use crate::{Result, client};

/// Gives the number of freezes that it took.
pub fn catch_naive_lock(seed: u64) -> Result<usize> {
    let (server, folder) = (
        RedisServer::start(),
        TempDir::with_prefix("ferrisson-naive-")?,
    );
    let (folder, mut rng) = (folder.path(), Rng::with_seed(seed));
    let journal = Journal::open(folder, CONTROLLER)?;
    let direct = |_| Route {
        links: Vec::new(),
        urls: vec![server.url()],
    };
    let routes = Vec::from_iter((0..CLIENTS).map(direct));
    let mut fleet = Fleet::new(client::NAIVE, Load::default(), &routes, folder, &journal);
    fleet.start(&mut rng)?;
    let (deadline, mut freezes) = (Instant::now() + PATIENCE * 12, 0);
    while Instant::now() < deadline {
        fleet.inject(ClientFault::FreezeClient, &mut rng)?;
        freezes += 1;
        let verdict = check(&history::read(folder)?, |_| Duration::MAX);
        if verdict.count(Breach::Overlap) > 0 && verdict.count(Breach::LostUpdate) > 0 {
            return Ok(freezes);
        }
    }
    Err(format!("the checker passed a naive lock through {freezes} freezes").into())
}
