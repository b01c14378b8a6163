//! The one timer of a client, which brings each slot up to date when something in it falls due.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::engine::Engine;
use super::slot::Slot;

/// Bounds the memory of a client that holds very many locks.
const RENEWALS_AT_ONCE: usize = 1024;

pub(super) struct Timetable {
    epoch: Instant,
    table: Mutex<Table>,
    earlier: Notify,
    renewals: Arc<Semaphore>,
}

#[derive(Default)]
struct Table {
    /// By time and address. It keeps a slot alive whose handles have all been dropped.
    alarms: BTreeMap<(Instant, usize), Arc<Slot>>,
    timer: Timer,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Timer {
    /// Never started, or gone with the runtime that it had borrowed.
    #[default]
    Absent,
    Working,
    Sleeping(Instant),
}

impl Timetable {
    pub fn new(epoch: Instant) -> Self {
        Self {
            epoch,
            table: Mutex::default(),
            earlier: Notify::new(),
            renewals: Arc::new(Semaphore::new(RENEWALS_AT_ONCE)),
        }
    }

    pub fn round_down(&self, time: Instant, grid: Duration) -> Instant {
        let excess = (time - self.epoch).as_nanos() % grid.as_nanos().max(1);
        time - Duration::from_nanos(excess.try_into().unwrap_or(0))
    }

    /// Moves a slot's alarm. True if the timer must be woken for it.
    pub fn reschedule(&self, slot: &Arc<Slot>, old: Option<Instant>, new: Option<Instant>) -> bool {
        let address = Arc::as_ptr(slot).addr();
        let mut table = self.table.lock();
        if let Some(old) = old {
            table.alarms.remove(&(old, address));
        }
        let Some(new) = new else { return false };
        table.alarms.insert((new, address), slot.clone());
        match table.timer {
            Timer::Absent => true,
            Timer::Working => false,
            Timer::Sleeping(until) => new < until,
        }
    }

    pub fn clear(&self) {
        let _alarms = mem::take(&mut self.table.lock().alarms);
    }

    /// The next alarm that is due, or else the time to sleep until.
    fn pop(&self, now: Instant, nap: Duration) -> Result<(Instant, Arc<Slot>), Instant> {
        let mut table = self.table.lock();
        table.timer = Timer::Working;
        let next = match table.alarms.first_entry() {
            Some(first) if first.key().0 <= now => return Ok((first.key().0, first.remove())),
            first => first.map_or(now + nap, |first| first.key().0),
        };
        table.timer = Timer::Sleeping(next);
        Err(next)
    }
}

impl Engine {
    pub(super) fn wake_timer(self: &Arc<Self>) {
        if mem::replace(&mut self.timetable.table.lock().timer, Timer::Working) == Timer::Absent {
            self.home.spawn(TimerTask(self.clone()).run());
        } else {
            self.timetable.earlier.notify_one();
        }
    }
}

struct TimerTask(Arc<Engine>);

impl TimerTask {
    async fn run(self) {
        let Engine {
            timetable,
            home,
            timing,
            ..
        } = &*self.0;
        // A timer that slept without end would have to be woken for every short hold.
        let nap = timing.renewal_period() / 2;
        while let Ok(permit) = timetable.renewals.clone().acquire_owned().await {
            match timetable.pop(home.now(), nap) {
                Ok((time, slot)) => slot.update(|step| {
                    step.state.alarm.take_if(|alarm| *alarm == time);
                    step.renew_if_due(permit);
                }),
                Err(next) => drop(timeout_at(next, timetable.earlier.notified()).await),
            }
        }
    }
}

impl Drop for TimerTask {
    fn drop(&mut self) {
        self.0.timetable.table.lock().timer = Timer::Absent;
    }
}
