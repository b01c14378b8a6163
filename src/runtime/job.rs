//! Futures that start on the caller's stack and then need no caller.
//!
//! A request must be seen through even if its caller is cancelled or never polled again. A task for
//! each would put two more trips through the scheduler into every round trip. A job is polled at once
//! by whoever starts it, and afterwards by a short task on the runtime that wakes it. Jobs that are
//! started or woken by a job run right after it, so one task serves the replies of a whole batch.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::coop::{Unconstrained, unconstrained};

use super::BackgroundRuntime;

struct Job {
    /// Unconstrained, since it would otherwise spend the budget of whichever task polls it.
    future: Mutex<Option<Unconstrained<BoxFuture<'static, ()>>>>,
    background: BackgroundRuntime,
}

thread_local! {
    static POLLING: Cell<bool> = const { Cell::new(false) };
    static READY: RefCell<VecDeque<Arc<Job>>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) fn start(background: BackgroundRuntime, future: BoxFuture<'static, ()>) {
    let future = Mutex::new(Some(unconstrained(future)));
    if let Some(job) = Arc::new(Job { future, background }).queue_if_polling() {
        job.run();
    }
}

impl Job {
    /// Gives the job back unless this thread is going to poll it anyway.
    fn queue_if_polling(self: Arc<Self>) -> Option<Arc<Self>> {
        let mut job = Some(self);
        if POLLING.get() {
            // This fails only while the thread exits.
            let _ = READY.try_with(|ready| ready.borrow_mut().extend(job.take()));
        }
        job
    }

    /// Polls this job, and then those that become ready on this thread.
    fn run(self: Arc<Self>) {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                POLLING.set(self.0);
            }
        }
        let _restore = Restore(POLLING.replace(true));
        let mut next = Some(self);
        while let Some(job) = next {
            job.poll();
            next = READY
                .try_with(|ready| ready.borrow_mut().pop_front())
                .ok()
                .flatten();
        }
    }

    fn poll(self: &Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut future = self.future.lock();
        if let Some(pending) = future.as_mut()
            && Pin::new(pending)
                .poll(&mut Context::from_waker(&waker))
                .is_ready()
        {
            *future = None;
        }
    }
}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        let Some(job) = self.queue_if_polling() else {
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
}

/// A poll that is owed. If the waking runtime does not perform it, the client's own does. If that has
/// stopped too, the job is polled on the spot, finds that out, and answers its caller.
struct Due {
    job: Option<Arc<Job>>,
    in_background: bool,
}

impl Due {
    fn run(mut self) {
        if let Some(job) = self.job.take() {
            job.run();
        }
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        if self.in_background {
            return job.queue_if_polling().into_iter().for_each(Job::run);
        }
        let background = job.background.clone();
        let due = Self {
            job: Some(job),
            in_background: true,
        };
        background.spawn(async move { due.run() });
    }
}
