//! The timer of a client, which brings each slot up to date when something in it falls due.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Id;
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout};

use crate::engine::Engine;
use crate::engine::slot::Slot;

pub(crate) struct Timers {
    epoch: Instant,
    table: Mutex<Table>,
    earlier: Notify,
}

#[derive(Default)]
struct Table {
    /// By time and address. It keeps a slot alive whose handles have all been dropped.
    alarms: BTreeMap<(Instant, usize), Arc<Slot>>,
    /// One, unless the client borrows runtimes. Then each has a timer, since any may stop or stand idle.
    timers: Vec<Timer>,
}

struct Timer {
    runtime: Id,
    sleeps_until: Option<Instant>,
}

/// What a new alarm needs.
pub(crate) struct TimerCall {
    wake: bool,
    start_on: Option<Id>,
}

impl Timers {
    pub fn new(epoch: Instant) -> Self {
        Self {
            epoch,
            table: Mutex::default(),
            earlier: Notify::new(),
        }
    }

    pub fn round_down(&self, time: Instant, grid: Duration) -> Instant {
        let excess = (time - self.epoch).as_nanos() % grid.as_nanos().max(1);
        time - Duration::from_nanos(excess.try_into().unwrap_or(0))
    }

    pub fn clear(&self) {
        let _alarms = mem::take(&mut self.table.lock().alarms);
    }
}

impl Engine {
    /// Moves a slot's alarm.
    pub(crate) fn reschedule(
        &self,
        slot: &Arc<Slot>,
        old: Option<Instant>,
        new: Option<Instant>,
    ) -> Option<TimerCall> {
        let (address, runtime) = (Arc::as_ptr(slot).addr(), self.background.runtime_id());
        let Table { alarms, timers } = &mut *self.timers.table.lock();
        if let Some(old) = old {
            alarms.remove(&(old, address));
        }
        let new = new?;
        alarms.insert((new, address), slot.clone());
        let mut wake = false;
        for timer in timers.iter_mut() {
            wake |= timer.sleeps_until.take_if(|until| new < *until).is_some();
        }
        let start_on =
            runtime.filter(|&runtime| timers.iter().all(|timer| timer.runtime != runtime));
        timers.extend(start_on.map(|runtime| Timer {
            runtime,
            sleeps_until: None,
        }));
        (wake || start_on.is_some()).then_some(TimerCall { wake, start_on })
    }

    pub(crate) fn call_timer(self: &Arc<Self>, call: TimerCall) {
        if call.wake {
            self.timers.earlier.notify_waiters();
        }
        if let Some(runtime) = call.start_on {
            self.background.spawn(
                TimerTask {
                    engine: self.clone(),
                    runtime,
                }
                .run(),
            );
        }
    }
}

struct TimerTask {
    engine: Arc<Engine>,
    runtime: Id,
}

impl TimerTask {
    async fn run(self) {
        let timers = &self.engine.timers;
        loop {
            consume_budget().await;
            let earlier = timers.earlier.notified();
            match self.next_alarm() {
                Ok((time, slot)) => slot.update(|step| {
                    step.state.alarm.take_if(|alarm| *alarm == time);
                    step.renew_if_due();
                }),
                Err(next) => drop(timeout(self.engine.background.next_sleep(next), earlier).await),
            }
        }
    }

    /// An alarm that is due, or else the time to sleep until.
    fn next_alarm(&self) -> Result<(Instant, Arc<Slot>), Instant> {
        let Engine {
            timers,
            background,
            timing,
            ..
        } = &*self.engine;
        let (now, mut table) = (background.now(), timers.table.lock());
        let next = match table.alarms.first_entry() {
            Some(first) if first.key().0 <= now => Ok((first.key().0, first.remove())),
            Some(first) => Err(first.key().0),
            // A timer that slept without end would have to be woken for every short hold.
            None => Err(now + timing.renewal_period() / 2),
        };
        if let Some(timer) = table
            .timers
            .iter_mut()
            .find(|timer| timer.runtime == self.runtime)
        {
            timer.sleeps_until = next.as_ref().err().copied();
        }
        next
    }
}

impl Drop for TimerTask {
    fn drop(&mut self) {
        let timers = &mut self.engine.timers.table.lock().timers;
        timers.retain(|timer| timer.runtime != self.runtime);
    }
}
