//! The open transactions on which other clients wait for this one's holds.
//!
//! A gate is a row that is inserted and never committed, so rolling it back wakes whoever tries to lock it.
//! It decides nothing: while a hold lacks its gate, its waiters poll. So it is shut in the background, after
//! the grant, and neither a grant nor a refusal pays for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Shared;
use super::errors::failure;
use super::link::Link;
use super::pool::{Purpose, Share};
use crate::backend::HoldId;
use crate::failure::Failure;

/// A gate is made anew after this time. That finds a dead connection or a record that was removed, gives
/// other holds a turn at the connections, and spares the server a transaction that grows old.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_millis(500);

/// One for each of this client's holds, with or without a connection.
#[derive(Default)]
pub(super) struct Gates {
    by_name: Mutex<HashMap<Arc<str>, Gate>>,
    added: Notify,
}

/// Opens when it is dropped.
struct Gate {
    /// Changes with each hand-over.
    hold: HoldId,
    until: watch::Sender<Instant>,
    ended: oneshot::Receiver<()>,
}

impl Gates {
    /// Keeps the gate of a new record shut, for as long as that lasts.
    pub fn shut(&self, shared: &Arc<Shared>, name: &Arc<str>, hold: HoldId, ttl: Duration) {
        let (running, ended) = oneshot::channel();
        let gate = Gate {
            hold,
            until: watch::Sender::new(Instant::now() + ttl),
            ended,
        };
        let keeper = Keeper {
            shared: shared.clone(),
            name: name.clone(),
            id: shared.holder(hold).into_bytes(),
            until: gate.until.subscribe(),
            _running: running,
        };
        self.by_name.lock().insert(name.clone(), gate);
        self.added.notify_one();
        tokio::spawn(keeper.run());
    }

    /// Waits until the client has a hold.
    pub async fn until_any(&self) {
        while self.by_name.lock().is_empty() {
            self.added.notified().await;
        }
    }

    pub fn prolong(&self, name: &str, hold: HoldId, ttl: Duration) {
        if let Some(gate) = self
            .by_name
            .lock()
            .get(name)
            .filter(|gate| gate.hold == hold)
        {
            let end = Instant::now() + ttl;
            gate.until.send_modify(|until| *until = end.max(*until));
        }
    }

    /// The gate opens when the new hold ends, which wakes also those who saw a later expiry.
    pub fn pass(&self, name: &str, from: HoldId, to: HoldId, ttl: Duration) {
        if let Some(gate) = self
            .by_name
            .lock()
            .get_mut(name)
            .filter(|gate| gate.hold == from)
        {
            gate.hold = to;
            gate.until.send_replace(Instant::now() + ttl);
        }
    }

    pub fn hold_of(&self, name: &str) -> Option<HoldId> {
        self.by_name.lock().get(name).map(|gate| gate.hold)
    }

    /// The result completes when the server has woken the waiters.
    pub fn open(&self, name: &str, hold: HoldId) -> Option<oneshot::Receiver<()>> {
        let mut gates = self.by_name.lock();
        gates.get(name).filter(|gate| gate.hold == hold)?;
        gates.remove(name).map(|gate| gate.ended)
    }

    pub fn open_all(&self) {
        self.by_name.lock().clear();
    }

    fn forget(&self, keeper: &Keeper) {
        let mut gates = self.by_name.lock();
        let is_its_own = |gate: &Gate| gate.until.subscribe().same_channel(&keeper.until);
        if gates.get(&keeper.name).is_some_and(is_its_own) {
            gates.remove(&keeper.name);
        }
    }
}

/// The task behind one gate.
struct Keeper {
    shared: Arc<Shared>,
    name: Arc<str>,
    id: Vec<u8>,
    until: watch::Receiver<Instant>,
    _running: oneshot::Sender<()>,
}

impl Keeper {
    async fn run(self) {
        let mut first = true;
        while let Some(Ok(share)) = self.while_held(self.shared.pool.share(Purpose::Gate)).await {
            match self.keep_shut(share, first).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(cause) => {
                    tracing::debug!(lock = &*self.name, %cause, "no gate, so waiters poll");
                    self.while_held(sleep(AFTER_FAILURE)).await;
                }
            }
            first = false;
        }
        self.shared.gates.forget(&self);
    }

    /// One transaction. False if no other is to follow.
    async fn keep_shut(&self, share: Share, first: bool) -> Result<bool, Failure> {
        let Shared { pool, .. } = &*self.shared;
        let mut link = self.shared.in_time(pool.link(share)).await?;
        if !first {
            let mut row = self.shared.row(&mut link, &self.name);
            let record = self.shared.in_time(row.read()).await?;
            if record.is_none_or(|record| record.gate != self.id) {
                return Ok(false);
            }
        }
        if self.until.has_changed().is_err() {
            return Ok(false);
        }
        let server = link.server.clone();
        let transaction = async {
            let needed = pool.needed.notified();
            self.execute(&mut link, pool.sql.shut_gate(&self.id))
                .await?;
            let stay = timeout(LONGEST_TRANSACTION, needed);
            let held = self.while_held(server.while_in_use(stay)).await.is_some();
            self.execute(&mut link, "ROLLBACK".to_owned()).await?;
            Ok(held)
        };
        // A command that got this connection inside a transaction would never commit.
        transaction.await.inspect_err(|_| link.discard())
    }

    async fn execute(&self, link: &mut Link, text: String) -> Result<(), Failure> {
        self.shared.in_time(link.run(text).map_err(failure)).await
    }

    /// `None` if the hold is released or expires first.
    async fn while_held<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut until = self.until.clone();
        let ended = async {
            loop {
                let end = *until.borrow_and_update();
                tokio::select! {
                    biased;
                    changed = until.changed() => if changed.is_err() { break },
                    () = sleep_until(end) => break,
                }
            }
        };
        tokio::select! {
            biased;
            () = ended => None,
            value = work => Some(value),
        }
    }
}
