//! Futures that start on the caller's stack and then need no caller.
//!
//! A request must be seen through even if its caller is cancelled or never polled again. A task for
//! each would put two more trips through the scheduler into every round trip. A job is polled at once
//! by whoever starts it, and afterwards by a short task on the runtime that wakes it. Jobs that are
//! started or woken by a job run right after it, so one task serves the replies of a whole batch.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use async_task::{Builder, Runnable};
use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;

use super::BackgroundRuntime;

/// A job that is ready to be polled. Dropping it ends the job.
type Job = Runnable<BackgroundRuntime>;

thread_local! {
    static POLLING: Cell<bool> = const { Cell::new(false) };
    static READY: RefCell<VecDeque<Job>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) fn start(
    background: BackgroundRuntime,
    future: impl Future<Output = ()> + Send + 'static,
) {
    let (job, task) = (Builder::new().metadata(background)).spawn(|_| unconstrained(future), wake);
    task.detach();
    queue_if_polling(job).into_iter().for_each(run);
}

/// Returns the job unless it has been queued.
fn queue_if_polling(job: Job) -> Option<Job> {
    let mut job = Some(job);
    if POLLING.get() {
        // This fails only while the thread exits.
        let _ = READY.try_with(|ready| ready.borrow_mut().extend(job.take()));
    }
    job
}

fn run(job: Job) {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            POLLING.set(self.0);
        }
    }
    let _restore = Restore(POLLING.replace(true));
    let mut next = Some(job);
    while let Some(job) = next {
        job.run();
        next = (READY.try_with(|ready| ready.borrow_mut().pop_front())).unwrap_or(None);
    }
}

fn wake(job: Job) {
    let Some(job) = queue_if_polling(job) else {
        return;
    };
    let due = Due {
        job: Some(job),
        in_background: false,
    };
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(async move { due.run() });
    }
}

/// A poll that is owed. If the waking runtime does not perform it, the client's own does. If that has
/// stopped too, the job is polled on the spot, finds that out, and answers its caller.
struct Due {
    job: Option<Job>,
    in_background: bool,
}

impl Due {
    fn run(mut self) {
        self.job.take().into_iter().for_each(run);
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        if self.in_background {
            return queue_if_polling(job).into_iter().for_each(run);
        }
        let background = job.metadata().clone();
        let due = Self {
            job: Some(job),
            in_background: true,
        };
        background.spawn(async move { due.run() });
    }
}
