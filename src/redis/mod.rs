//! Talking to Redis. No other module names the driver.

mod busy_poll;
mod connection;
mod errors;
pub(crate) mod keys;
mod lane;
mod operation;
mod script;
mod subscriber;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use connection::{Connection, Dialer};
use futures_util::FutureExt;
use lane::Lane;
pub(crate) use operation::Operation;
use parking_lot::RwLock;
pub(crate) use script::{Outcome, Script};
use subscriber::{Bell, Subscriber, Subscription};
use tokio::runtime;
use tokio::sync::oneshot;

use crate::config::{RedisTarget, Timing};
use crate::failure::Failure;
use crate::runtime::Home;

/// One client's connections to one server.
pub(crate) struct Redis {
    dialer: Arc<Dialer>,
    script: &'static Script,
    lanes: Arc<Lanes>,
    subscriber: Arc<Subscriber>,
    home: Home,
}

/// A lane for each runtime that calls, so that a reply crosses no thread and a blocked runtime holds up
/// only itself. `None` once closed.
type Lanes = RwLock<Option<HashMap<runtime::Id, Arc<Lane>>>>;

impl Redis {
    pub fn new(
        target: RedisTarget,
        client_id: &str,
        script: &'static Script,
        timing: &Timing,
        home: Home,
    ) -> Self {
        let dialer = Arc::new(Dialer::new(target, client_id, timing.response_timeout));
        let lanes = Arc::new(RwLock::new(Some(HashMap::new())));
        let period = (timing.renewal_timeout() / 8)
            .clamp(Duration::from_millis(5), Duration::from_millis(100));
        home.spawn(patrol(lanes.clone(), period));
        Self {
            subscriber: Subscriber::start(dialer.clone(), timing.watchdog_timeout, &home),
            dialer,
            script,
            lanes,
            home,
        }
    }

    /// The operation is on its way when this returns.
    pub fn run(
        &self,
        operation: Operation,
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let (caller, reply) = oneshot::channel();
        match self.lane() {
            Ok(lane) => lane.submit(operation, caller),
            Err(failure) => drop(caller.send(Err(failure))),
        }
        reply.map(|reply| reply.unwrap_or_else(|_| Err(errors::stopped().with_unknown_outcome())))
    }

    pub async fn ping(&self) -> Result<(), Failure> {
        let connection = self.lane()?.connection();
        self.in_time(&connection, connection.ping()).await
    }

    /// The random id of the server's process, unless it refuses to tell.
    pub async fn run_id(&self) -> Result<Option<String>, Failure> {
        let connection = self.lane()?.connection();
        let request = async {
            connection.opened().await?;
            connection.server_info("run_id").await
        };
        self.in_time(&connection, request).await
    }

    /// For a request outside the lane's batches, which the patrol does not see.
    async fn in_time<T>(
        &self,
        connection: &Connection,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let limit = self.dialer.timeout;
        tokio::select! {
            biased;
            reply = request => reply,
            _ = self.home.pause(limit) => {
                connection.close(Failure::timed_out(limit));
                Err(Failure::timed_out(limit))
            }
        }
    }

    pub fn subscribe(&self, channel: String, bell: Bell) -> Subscription {
        self.subscriber.subscribe(channel, bell)
    }

    pub fn close(&self) {
        let lanes = self.lanes.write().take();
        lanes
            .into_iter()
            .flatten()
            .for_each(|(_, lane)| lane.close());
    }

    fn lane(&self) -> Result<Arc<Lane>, Failure> {
        let runtime = self.home.nearest_runtime().ok_or_else(errors::stopped)?;
        if let Some(lane) = self
            .lanes
            .read()
            .as_ref()
            .and_then(|lanes| lanes.get(&runtime.id()))
        {
            return Ok(lane.clone());
        }
        let mut lanes = self.lanes.write();
        let entry = lanes
            .as_mut()
            .ok_or_else(errors::stopped)?
            .entry(runtime.id());
        let new = || Lane::new(runtime, self.dialer.clone(), self.script, self.home.clone());
        Ok(entry.or_insert_with(new).clone())
    }
}

/// Drops connections whose reply is overdue, and forgets the lanes of runtimes that have ended. One
/// timer for all is cheaper than one for each request, and works while a caller's runtime is blocked.
async fn patrol(lanes: Arc<Lanes>, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        let in_use: Vec<Arc<Lane>> = {
            let mut lanes = lanes.write();
            let Some(lanes) = lanes.as_mut() else { return };
            lanes.retain(|_, lane| Arc::strong_count(lane) > 1 || lane.is_connected());
            lanes.values().cloned().collect()
        };
        in_use.iter().for_each(|lane| lane.enforce_deadlines());
    }
}
