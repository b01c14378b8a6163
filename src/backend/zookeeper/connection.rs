//! One connection of a session to one server.
//!
//! Left to itself, the driver would reconnect after pauses that grow without limit, and close its session
//! when dropped. So its task is caught as it is spawned, polled by [`Driver`], and dropped at the first
//! break. Its futures panic if they are polled after that, which [`Connection::guard`] prevents.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use spawns_core::{Spawn, Task};
use tokio::time::Instant;
use zookeeper_client::{Acls, Client, Connector, Error, StateWatcher};

use crate::failure::Failure;
use crate::runtime::clock;

pub(super) struct Connection {
    /// Its requests leave in the order of the calls, awaited or not, and the server keeps that order.
    pub client: Client,
    pub host: String,
    pub acls: Acls<'static>,
    alive: Arc<AtomicBool>,
    /// When the latest write that succeeded had not left yet.
    written: Mutex<Option<Instant>>,
}

/// Does a connection's I/O. Dropping it hangs up, and leaves the session open.
pub(super) struct Driver {
    task: BoxFuture<'static, ()>,
    state: StateWatcher,
    alive: Arc<AtomicBool>,
}

#[derive(Default)]
struct Catcher(Mutex<Option<Task>>);

impl Spawn for Catcher {
    fn spawn(&self, task: Task) {
        *self.0.lock() = Some(task);
    }
}

impl Connection {
    pub async fn open(
        connector: Connector,
        host: &str,
        acls: Acls<'static>,
    ) -> Result<(Self, Driver), Error> {
        let catcher = Catcher::default();
        let mut connecting = pin!(connector.with_fail_eagerly().connect(host));
        let client = poll_fn(|context| {
            let _scope = spawns_core::enter(&catcher);
            connecting.as_mut().poll(context)
        })
        .await?;
        let task = catcher.0.lock().take();
        let task = task.ok_or_else(|| Error::UnexpectedError("the driver has no task".into()))?;
        // This server may lag behind the last one. Reads wait for this, so none goes back in time.
        drop(client.sync("/"));
        let alive = Arc::new(AtomicBool::new(true));
        let driver = Driver {
            task: Box::into_pin(task.future),
            state: client.state_watcher(),
            alive: alive.clone(),
        };
        let connection = Self {
            client,
            host: host.to_owned(),
            acls,
            alive,
            written: Mutex::new(None),
        };
        Ok((connection, driver))
    }

    /// Runs `work` for as long as the connection lasts. It must be on the driver's thread.
    pub async fn guard<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let mut work = pin!(work);
        // Whatever `work` waits for is dropped with the driver, which wakes it.
        poll_fn(|context| {
            if self.alive.load(Ordering::Relaxed) {
                work.as_mut().poll(context)
            } else {
                Poll::Ready(Err(
                    Failure::transient("the connection was lost").with_unknown_outcome()
                ))
            }
        })
        .await
    }

    /// Only a write proves that the session lives. A server that has lost its leader still answers the rest.
    pub fn wrote(&self, sent: Instant) {
        let mut written = self.written.lock();
        *written = written.max(Some(sent));
    }

    /// The time of a write that is recent enough to base a new hold on.
    pub fn recent_write(&self) -> Option<Instant> {
        let written = *self.written.lock();
        written.filter(|sent| clock::now() - *sent < self.session_timeout() / 12)
    }

    /// As the server granted it.
    pub fn session_timeout(&self) -> Duration {
        self.client.session_timeout()
    }
}

impl Driver {
    pub async fn run_until_broken(&mut self) {
        tokio::select! {
            biased;
            () = &mut self.task => {}
            _ = self.state.changed() => {}
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.alive.store(false, Ordering::Relaxed);
    }
}
