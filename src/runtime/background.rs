//! The runtime and the clock of one client.

use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;
use std::{io, thread};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Id};
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;

use super::{clock, job};
use crate::error::Result;
use crate::failure::Failure;

/// Runs what no caller waits for: renewals, timers, background releases.
#[derive(Clone)]
pub(crate) struct BackgroundRuntime(Arc<Inner>);

struct Inner {
    place: Place,
    stopped: Arc<SetOnce<()>>,
}

enum Place {
    /// A thread of its own, which a caller that blocks its runtime cannot hold up.
    Thread(Handle, ThreadId),
    /// The runtime that used the client last, with its clock, which a test may have paused.
    Borrowed(Mutex<Option<Handle>>),
}

impl BackgroundRuntime {
    pub fn on_own_thread() -> Result<Self> {
        Self::start_thread()
            .map_err(|error| Failure::transient(error).to_error("the client's thread"))
    }

    fn start_thread() -> io::Result<Self> {
        let stopped = Arc::new(SetOnce::new());
        let stop = stopped.clone();
        let (started, handle) = std::sync::mpsc::channel();
        // The runtime is made and dropped on that thread: dropping one in async code panics.
        let thread = thread::Builder::new()
            .name("ferrisson".into())
            .spawn(
                move || match Builder::new_current_thread().enable_all().build() {
                    Ok(runtime) => {
                        let _ = started.send(Ok(runtime.handle().clone()));
                        runtime.block_on(stop.wait());
                        runtime.shutdown_background();
                    }
                    Err(error) => drop(started.send(Err(error))),
                },
            )?;
        let place = Place::Thread(
            handle.recv().map_err(io::Error::other)??,
            thread.thread().id(),
        );
        Ok(Self(Arc::new(Inner { place, stopped })))
    }

    pub fn borrowed() -> Self {
        Self(Arc::new(Inner {
            place: Place::Borrowed(Mutex::new(Handle::try_current().ok())),
            stopped: Arc::default(),
        }))
    }

    pub fn now(&self) -> Instant {
        match self.0.place {
            // A server's leases run on, also for a caller whose clock is paused.
            Place::Thread(..) => clock::now(),
            Place::Borrowed(_) => Instant::now(),
        }
    }

    /// How long to sleep towards `time` before looking at the clock again. Timers stand still while the machine
    /// is suspended, so a long sleep would end late.
    pub fn next_sleep(&self, time: Instant) -> Duration {
        match self.0.place {
            Place::Thread(..) => (time - clock::now()).min(Duration::from_millis(250)),
            Place::Borrowed(_) => time - Instant::now(),
        }
    }

    /// The runtime on which to do I/O for the code that is running now.
    pub fn nearest_runtime(&self) -> Option<Handle> {
        Handle::try_current().ok().or_else(|| match &self.0.place {
            Place::Thread(handle, _) => Some(handle.clone()),
            Place::Borrowed(last) => last.lock().clone(),
        })
    }

    pub fn own_runtime(&self) -> Option<Handle> {
        match &self.0.place {
            Place::Thread(handle, _) => Some(handle.clone()),
            Place::Borrowed(_) => None,
        }
    }

    /// Whether its work goes on while the present thread is blocked.
    pub fn runs_on_another_thread(&self) -> bool {
        matches!(self.0.place, Place::Thread(_, id) if id != thread::current().id())
    }

    /// Whether [`BackgroundRuntime::runtime_id`] depends on who asks.
    pub fn is_borrowed(&self) -> bool {
        matches!(self.0.place, Place::Borrowed(_))
    }

    /// The runtime that [`BackgroundRuntime::spawn`] would use.
    pub fn runtime_id(&self) -> Option<Id> {
        match &self.0.place {
            Place::Thread(handle, _) => Some(handle.id()),
            Place::Borrowed(_) => self.nearest_runtime().map(|handle| handle.id()),
        }
    }

    /// Runs `task` until it ends or the client stops. With no runtime left, it is dropped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        match &self.0.place {
            Place::Thread(handle, _) => drop(handle.spawn(task)),
            Place::Borrowed(last) => {
                let Some(handle) = self.nearest_runtime() else {
                    return;
                };
                *last.lock() = Some(handle.clone());
                let stopped = self.0.stopped.clone();
                handle.spawn(async move {
                    tokio::select! {
                        biased;
                        _ = stopped.wait() => {}
                        () = task => {}
                    }
                });
            }
        }
    }

    /// Starts work that a caller waits for, at once and on this thread. It runs to its end whether or
    /// not that caller is polled again. It must not use timers other than [`BackgroundRuntime::pause`].
    pub fn start(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.start_boxed(Box::pin(work));
    }

    pub fn start_boxed(&self, work: BoxFuture<'static, ()>) {
        job::start(self.clone(), work);
    }

    /// Like [`BackgroundRuntime::start`], for work that must not depend on the present runtime.
    pub fn start_in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        match self.0.place {
            Place::Thread(..) => self.spawn(work),
            // Such a client does no I/O, so this needs no runtime at all.
            Place::Borrowed(_) => self.start(work),
        }
    }

    /// Sleeps on this runtime, which thereby takes over a job. False if the client stopped first.
    pub async fn pause(&self, time: Duration) -> bool {
        let (mut wake, woken) = oneshot::channel();
        self.spawn(async move {
            if tokio::time::timeout(time, wake.closed()).await.is_err() {
                let _ = wake.send(());
            }
        });
        woken.await.is_ok()
    }

    pub fn stop(&self) {
        let _ = self.0.stopped.set(());
    }

    pub fn has_stopped(&self) -> bool {
        self.0.stopped.initialized()
    }

    pub async fn stopped(&self) {
        self.0.stopped.wait().await;
    }
}
