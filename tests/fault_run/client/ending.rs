//! What a client does once the faults have ended.

use ferrisson::{Client, Error, RLock, Result};
use futures_util::future::join_all;
use harness::timing::PATIENCE;

use super::places::{Object, PERMITS, Place, lock_of, queue_names};
use super::queues::drain;
use super::witness::Witness;
use super::workload::Crew;
use crate::board::Tally;
use crate::history::{Event, Mode};
use crate::servers::Backend;

pub struct Ending<'a> {
    pub client: &'a Client,
    pub backend: &'a Backend,
    pub witness: &'a Witness,
}

impl Ending<'_> {
    /// Takes all that there is of an object. The checker misses one that is not recorded here.
    pub async fn recover(&self, object: Object, number: usize) {
        let (client, name) = (self.client, object.name(number));
        let place = |mode| Place::new(object, number, mode);
        let had = match object {
            Object::Lock => {
                let lock = lock_of(client, number, self.backend.fences);
                self.pass_through(&lock, place(Mode::Exclusive)).await
            }
            Object::Fair => {
                let lock = client.get_fair_lock(&name);
                self.pass_through(&lock, place(Mode::Exclusive)).await
            }
            Object::ReadWrite => {
                let lock = client.get_read_write_lock(&name);
                let (write, read) = (lock.write_lock(), lock.read_lock());
                let had = tokio::join!(
                    self.pass_through(&write, place(Mode::Exclusive)),
                    self.pass_through(&read, place(Mode::Read)),
                );
                had == (true, true)
            }
            Object::Permits => {
                let semaphore = client.get_permit_expirable_semaphore(&name);
                let taking = async {
                    semaphore.try_set_permits(PERMITS).await?;
                    semaphore.try_acquire_guard(PERMITS, PATIENCE).await
                };
                let Ok(Some(guard)) = taking.await else {
                    return;
                };
                let mode = Mode::Permits {
                    taken: PERMITS,
                    total: PERMITS,
                    expire: true,
                };
                self.witness.enter(place(mode), None, || guard.is_held());
                true
            }
            _ => false,
        };
        if had {
            self.witness.journal.record(Event::Recovered { name });
        }
    }

    async fn pass_through(&self, lock: &RLock, place: Place) -> bool {
        let Ok(Some(guard)) = lock.try_acquire(PATIENCE * 2).await else {
            return false;
        };
        self.witness.enter(place, guard.token(), || guard.is_held());
        true
    }

    /// None of this client's tasks may be using one.
    pub async fn drain_queues(&self) {
        for name in queue_names().filter(|_| self.backend.has_queues) {
            drain(self.client, &name, self.witness).await;
        }
    }

    /// Records the free permits of each semaphore, and deletes every object that has no expiry. No client may be using one.
    pub async fn audit(&self, crews: &[Crew]) -> Result<()> {
        let kills = self.witness.board.total(Tally::Kills) as usize;
        let used = crews.iter().filter(|crew| crew.object == Object::Permits);
        let expirable = used.flat_map(|crew| crew.numbers.clone());
        let semaphores = (expirable.map(|number| (Object::Permits, number)))
            .chain((0..=kills).map(|number| (Object::Semaphore, number)))
            .chain([(Object::PrivateSemaphore, 0)]);
        for (object, number) in semaphores {
            match self.count(object, object.name(number)).await {
                Err(Error::Unsupported { .. }) => {}
                counted => counted?,
            }
        }
        // The killed client's waiters may be queued behind the survivors'. It takes another waiter to evict them.
        let fair = crews.iter().filter(|crew| crew.object == Object::Fair);
        let names = fair
            .flat_map(|crew| crew.numbers.clone())
            .map(|it| Object::Fair.name(it));
        let pass = async |name| self.client.get_fair_lock(name).try_acquire(PATIENCE).await;
        for outcome in join_all(names.map(pass)).await {
            match outcome {
                Ok(_) | Err(Error::Unsupported { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let limiters = crews.iter().filter(|crew| crew.object == Object::Limiter);
        for number in limiters.flat_map(|crew| crew.numbers.clone()) {
            match self
                .client
                .get_rate_limiter(Object::Limiter.name(number))
                .delete()
                .await
            {
                Err(Error::Unsupported { .. }) => return Ok(()),
                deleted => deleted?,
            };
        }
        let latches = self.witness.abandoned_latches.lock().clone();
        for name in latches {
            self.client.get_count_down_latch(name).delete().await?;
        }
        Ok(())
    }

    async fn count(&self, object: Object, name: String) -> Result<()> {
        let (free, may_lose);
        if object == Object::Permits {
            let semaphore = self.client.get_permit_expirable_semaphore(&name);
            (free, may_lose) = (semaphore.available_permits().await?, false);
            semaphore.delete().await?;
        } else {
            let semaphore = self.client.get_semaphore(&name);
            free = semaphore.available_permits().await?;
            may_lose = object == Object::Semaphore;
            semaphore.delete().await?;
        }
        self.witness.journal.record(Event::Counted {
            name,
            free,
            least: if may_lose { 0 } else { PERMITS },
            total: PERMITS,
        });
        Ok(())
    }
}
