//! Waiting in the server for the holder of a lock: one task for each name that is watched.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::Shared;
use super::errors::ErrorClass;
use super::pool::Purpose;
use super::records::Record;
use super::sql::MOST_WAITERS;
use crate::backend::{Listener, Watch, on_drop};
use crate::failure::Failure;
use crate::listeners::Listeners;
use crate::runtime::backoff;

/// How often the record is read at least, since a forced unlock opens no gate.
const SLICE: Duration = Duration::from_millis(500);
/// MySQL may miss a shorter limit on a statement.
const SHORTEST_SLICE: Duration = Duration::from_millis(10);
/// How often the record is read without a gate, or without a connection to wait on.
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Watches(Mutex<WatchedNames>);

#[derive(Default)]
struct WatchedNames {
    listeners: Listeners<Weak<dyn Listener>>,
    /// Has an entry for as long as the name's task runs.
    nudges: HashMap<Arc<str>, watch::Sender<()>>,
}

impl Watches {
    pub fn add(&self, shared: &Arc<Shared>, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let name = Arc::<str>::from(name);
        let mut table = self.0.lock();
        let serial = table.listeners.add(&name, listener.clone());
        let running = table.nudges.contains_key(&name);
        let sender = table.nudges.entry(name.clone()).or_default();
        let watcher = (!running).then(|| Watcher {
            shared: shared.clone(),
            name: name.clone(),
            nudges: sender.subscribe(),
            following: None,
            counted_at: None,
            gateless: None,
        });
        drop(table);
        shared.background.spawn(async move {
            // The attempt that follows nudges the watcher if it is refused, so nothing is missed from now on.
            if let Some(listener) = listener.upgrade() {
                listener.wake();
            }
            if let Some(watcher) = watcher {
                watcher.run().await;
            }
        });
        let shared = shared.clone();
        on_drop(move || {
            shared.watches.0.lock().listeners.remove(&name, serial);
            shared.watches.nudge(&name);
        })
    }

    /// This client has found the lock held, or has changed it. Its listeners are woken once it is free.
    pub fn nudge(&self, name: &str) {
        if let Some(nudges) = self.0.lock().nudges.get(name) {
            nudges.send_replace(());
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.lock().listeners.has(name)
    }

    /// Whether the name's task is to go on. If not, the next watch starts another.
    fn keeps(&self, name: &str) -> bool {
        let mut table = self.0.lock();
        let wanted = table.listeners.has(name);
        if !wanted {
            table.nudges.remove(name);
        }
        wanted
    }
}

struct Watcher {
    shared: Arc<Shared>,
    name: Arc<str>,
    nudges: watch::Receiver<()>,
    /// The gate of the record that was read last, unless the waiter has been woken since.
    following: Option<Vec<u8>>,
    /// The gate whose record counts this client as a waiter.
    counted_at: Option<Vec<u8>>,
    /// A gate that has let this client through, and since when. If its record lives on, it was not there.
    gateless: Option<(Vec<u8>, Instant)>,
}

enum Waited {
    /// The gate has opened, or was not there.
    Through,
    StillShut,
    /// For lack of a connection.
    NotAtAll,
}

impl Watcher {
    async fn run(mut self) {
        let mut failing_since = None;
        // The first wake-up causes an attempt. The record needs reading only if that is refused.
        self.rest(POLL).await;
        let mut nudged = true;
        while self.shared.watches.keeps(&self.name) {
            nudged |= self.nudges.borrow_and_update().has_changed();
            let record = match self.look().await {
                Ok(record) => record,
                Err(_) => {
                    // The waiter's own attempt meets the outage, and decides how long to bear it.
                    self.wake();
                    let since = failing_since.get_or_insert_with(Instant::now);
                    sleep(backoff(since.elapsed())).await;
                    nudged = true;
                    continue;
                }
            };
            failing_since = None;
            let gate = record.as_ref().map(|record| &record.gate);
            let ended = self.following.is_some() && self.following.as_ref() != gate;
            if ended || (mem::take(&mut nudged) && gate.is_none()) {
                self.wake();
            }
            self.following = gate.cloned();
            nudged = match record {
                Some(record) if self.shared.is_own(&record) => {
                    self.rest(record.left.min(SLICE)).await
                }
                Some(record) => self.follow(record).await,
                None => self.rest(SLICE).await,
            };
        }
    }

    /// Reads the record. If it is another client's, it also counts this client as a waiter there.
    async fn look(&mut self) -> Result<Option<Record>, Failure> {
        let (shared, name) = (&self.shared, &self.name);
        let _turn = shared.background_turns.acquire().await;
        if !shared.watches.has(name) {
            return Ok(None);
        }
        let (pool, counted_at) = (&shared.pool, &mut self.counted_at);
        let look = async {
            let mut link = pool.command(shared.response_timeout).await?;
            let mut row = shared.row(&mut link, name);
            let record = row.read().await?;
            if let Some(record) = &record
                && !shared.is_own(record)
                && record.waiters < MOST_WAITERS
                && counted_at.as_ref() != Some(&record.gate)
            {
                *counted_at = Some(record.gate.clone());
                row.count_waiter(&shared.client_id).await?;
            }
            Ok(record)
        };
        shared.in_time(look).await
    }

    /// Waits until it is worth reading the record again. True if a nudge ended that.
    async fn follow(&mut self, record: Record) -> bool {
        let limit = record.left.min(SLICE);
        let gateless = self.gateless.take().filter(|seen| seen.0 == record.gate);
        if let Some((_, since)) = &gateless {
            // Soon at first, since a new hold's gate comes a moment after its record.
            sleep(since.elapsed().min(POLL).min(limit)).await;
        }
        match self.wait_at(&record.gate, limit).await {
            Waited::Through if gateless.is_some() => self.gateless = gateless,
            Waited::Through => {
                // Wakes without reading the record first, or the old holder's next attempt would win the race.
                self.gateless = Some((record.gate, Instant::now()));
                self.following = None;
                self.nudges.mark_unchanged();
                self.wake();
                return self.rest(SLICE).await;
            }
            Waited::StillShut => {}
            Waited::NotAtAll => return self.rest(limit.min(POLL)).await,
        }
        false
    }

    async fn wait_at(&self, gate: &[u8], limit: Duration) -> Waited {
        let Shared { pool, .. } = &*self.shared;
        let worthwhile = limit >= SHORTEST_SLICE && self.shared.watches.has(&self.name);
        let Some(share) = pool.try_share(Purpose::Wait).filter(|_| worthwhile) else {
            return Waited::NotAtAll;
        };
        let Ok(Ok(mut link)) = timeout(SLICE, pool.link(share)).await else {
            return Waited::NotAtAll;
        };
        let statement = pool.sql.wait_at_gate(gate, limit);
        match timeout(limit + self.shared.response_timeout, link.run(statement)).await {
            Ok(Ok(())) => Waited::Through,
            Ok(Err(error))
                if matches!(
                    ErrorClass::of(&error),
                    ErrorClass::LockWait | ErrorClass::TimeLimit
                ) =>
            {
                Waited::StillShut
            }
            _ => Waited::NotAtAll,
        }
    }

    /// True if a nudge ended it.
    async fn rest(&mut self, time: Duration) -> bool {
        timeout(time, self.nudges.changed()).await.is_ok()
    }

    fn wake(&self) {
        let listeners = self.shared.watches.0.lock().listeners.of(&self.name);
        let listeners = listeners.iter().filter_map(Weak::upgrade);
        listeners.for_each(Listener::wake);
    }
}
