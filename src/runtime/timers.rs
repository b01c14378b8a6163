//! One timer for all the alarms of a client.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Id;
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout};

use super::BackgroundRuntime;

/// Its time, and a number that orders those of the same time.
pub(crate) type AlarmKey = (Instant, u64);

pub(crate) trait AlarmTarget: Send + Sync {
    fn on_alarm(self: Arc<Self>, key: AlarmKey);
}

pub(crate) struct Timers {
    background: BackgroundRuntime,
    /// How long to sleep with no alarm. A timer that slept without end would have to be woken for every short hold.
    idle_sleep: Duration,
    schedule: Mutex<Schedule>,
    earlier: Notify,
}

#[derive(Default)]
struct Schedule {
    /// It keeps a target alive whose handles have all been dropped.
    alarms: BTreeMap<AlarmKey, Arc<dyn AlarmTarget>>,
    last_number: u64,
    /// The runtimes that have a timer task, and until when it sleeps. There is one, unless the client borrows
    /// runtimes: any of those may stop or stand idle.
    tasks: Vec<(Id, Option<Instant>)>,
}

/// What a new alarm needs.
pub(crate) struct TimerCall {
    wake: bool,
    start_on: Option<Id>,
}

impl Timers {
    pub fn new(background: BackgroundRuntime, idle_sleep: Duration) -> Arc<Self> {
        Arc::new(Self {
            background,
            idle_sleep,
            schedule: Mutex::default(),
            earlier: Notify::new(),
        })
    }

    /// Moves or clears an alarm. It may be called under a lock, and its result goes to [`call`](Self::call) afterwards.
    pub fn reschedule(
        &self,
        alarm: &mut Option<AlarmKey>,
        time: Option<Instant>,
        target: &Arc<impl AlarmTarget + 'static>,
    ) -> Option<TimerCall> {
        let (runtime, schedule) = (self.background.runtime_id(), &mut *self.schedule.lock());
        if let Some(old) = alarm.take() {
            schedule.alarms.remove(&old);
        }
        schedule.last_number += 1;
        let key = *alarm.insert((time?, schedule.last_number));
        schedule.alarms.insert(key, target.clone());
        let (mut wake, tasks) = (false, &mut schedule.tasks);
        for (_, sleeps_until) in tasks.iter_mut() {
            wake |= sleeps_until.take_if(|until| key.0 < *until).is_some();
        }
        let start_on = runtime.filter(|&runtime| tasks.iter().all(|task| task.0 != runtime));
        tasks.extend(start_on.map(|runtime| (runtime, None)));
        (wake || start_on.is_some()).then_some(TimerCall { wake, start_on })
    }

    pub fn call(self: &Arc<Self>, call: TimerCall) {
        if call.wake {
            self.earlier.notify_waiters();
        }
        if let Some(runtime) = call.start_on {
            let timers = self.clone();
            self.background.spawn(TimerTask { timers, runtime }.run());
        }
    }

    pub fn clear(&self) {
        let _alarms = mem::take(&mut self.schedule.lock().alarms);
    }
}

struct TimerTask {
    timers: Arc<Timers>,
    runtime: Id,
}

impl TimerTask {
    async fn run(self) {
        loop {
            consume_budget().await;
            let earlier = self.timers.earlier.notified();
            match self.next_alarm() {
                Ok((key, target)) => target.on_alarm(key),
                Err(next) => drop(timeout(self.timers.background.next_sleep(next), earlier).await),
            }
        }
    }

    /// An alarm that is due, or else the time to sleep until.
    fn next_alarm(&self) -> Result<(AlarmKey, Arc<dyn AlarmTarget>), Instant> {
        let (now, mut schedule) = (self.timers.background.now(), self.timers.schedule.lock());
        let next = match schedule.alarms.first_entry() {
            Some(first) if first.key().0 <= now => Ok(first.remove_entry()),
            Some(first) => Err(first.key().0),
            None => Err(now + self.timers.idle_sleep),
        };
        let next = next.map_err(|time| now + self.timers.background.next_sleep(time));
        if let Some(task) = schedule.tasks.iter_mut().find(|it| it.0 == self.runtime) {
            task.1 = next.as_ref().err().copied();
        }
        next
    }
}

impl Drop for TimerTask {
    fn drop(&mut self) {
        let tasks = &mut self.timers.schedule.lock().tasks;
        tasks.retain(|task| task.0 != self.runtime);
    }
}
