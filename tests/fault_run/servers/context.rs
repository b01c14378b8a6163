//! What a server's fault needs from the rest of the run.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::Route;
use crate::board::{Board, Tally};
use crate::history::{Event, Journal, Loss, now};
use crate::network::Network;
use crate::pace::{LEASE, RECONNECTION};

pub struct Context<'a> {
    pub journal: &'a Journal,
    pub board: &'a Board,
    pub network: &'a Network,
    pub routes: &'a [Route],
    /// Held for each fault of a client, so that a server's fault can keep those away.
    pub clients: &'a Mutex<()>,
}

impl Context<'_> {
    /// Cuts some of the servers off from the rest. One client is on each side, and the others reach all servers.
    pub fn partition(
        &self,
        servers: &[SocketAddr],
        minority: &[SocketAddr],
        rng: &mut Rng,
        meanwhile: impl FnOnce(),
    ) {
        let _clients = self.clients.lock();
        let mut routes = Vec::from_iter(self.routes);
        rng.shuffle(&mut routes);
        let link_across =
            |(index, server)| &routes[usize::from(minority.contains(server))].links[index];
        let links = Vec::from_iter(servers.iter().enumerate().map(link_across));
        let majority = Vec::from_iter(servers.iter().copied().filter(|it| !minority.contains(it)));
        links.iter().for_each(|link| link.black_hole());
        self.network.separate([minority, &majority], meanwhile);
        links.iter().for_each(|link| link.heal());
    }

    /// For a restart that loses data. By the manual, a holder finds out when it has reconnected, and at the latest when
    /// its validity ends. No client has a fault meanwhile, so all can reconnect at once.
    pub fn lose_data<S>(
        &self,
        server: &mut S,
        stop: impl FnOnce(&mut S),
        start: impl FnOnce(&mut S),
    ) {
        let (_clients, began) = (self.clients.lock(), now());
        stop(server);
        let stopped = now();
        start(server);
        self.await_checks(began, stopped);
    }

    /// For holds that were lost between two instants, on a server that can be reached from now on.
    pub fn await_checks(&self, began: Duration, ended: Duration) {
        let loss = Loss::of_all(ended + RECONNECTION, ended + LEASE);
        let found_by = loss.ends_by.min(now() + RECONNECTION);
        self.lost(began, Loss { found_by, ..loss });
        thread::sleep(found_by.saturating_sub(now()));
    }

    pub fn lost(&self, since: Duration, loss: Loss) {
        self.journal.record_at(since, Event::Lost(loss));
    }

    /// Waits for a failover, and counts it as shorter or longer than a TTL.
    pub fn time_failover(&self, wait: impl FnOnce()) {
        let began = now();
        wait();
        let is_quick = now() - began < LEASE;
        self.board.add(if is_quick {
            Tally::QuickFailovers
        } else {
            Tally::SlowFailovers
        });
    }
}
