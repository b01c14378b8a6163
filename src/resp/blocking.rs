//! Commands that block until a key has something to read, each on a connection of its own.
//!
//! They change nothing, so a connection that breaks or a caller that leaves loses nothing. Callers of one command share it.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use fred::types::{Resp3Frame, Value};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout};

use super::connection::CloseOnDrop;
use super::connection::dialer::Purpose;
use super::errors;
use super::pipeline::router::Router;
use crate::config::Address;

/// For how long a command blocks. Its reply shows that the connection is alive, and still leads to the right server.
pub(crate) const BLOCK_FOR: Duration = Duration::from_secs(2);
/// For how long callers poll after the server has refused their command.
const REFUSAL_LASTS: Duration = Duration::from_secs(60);
/// A connection that is unused for this long is closed.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// A command's name and arguments.
type Command = (&'static str, Vec<String>);

pub(super) struct BlockingCommands {
    router: Arc<Router>,
    poll: Duration,
    under_way: Mutex<HashMap<Command, Arc<SetOnce<bool>>>>,
    idle: Mutex<Vec<(Instant, CloseOnDrop)>>,
    closing_idle: Once,
    /// By the command's name.
    poll_until: Mutex<HashMap<&'static str, Instant>>,
}

impl BlockingCommands {
    pub fn new(router: Arc<Router>, poll: Duration) -> Arc<Self> {
        Arc::new(Self {
            router,
            poll,
            under_way: Mutex::default(),
            idle: Mutex::default(),
            closing_idle: Once::new(),
            poll_until: Mutex::default(),
        })
    }

    /// True if the command replied with something. Where it fails, this is false after the poll interval.
    pub async fn wait(self: &Arc<Self>, key: &str, command: Command) -> bool {
        let background = &self.router.background;
        let start = |command: &Command| {
            let (outcome, commands) = (Arc::new(SetOnce::new()), self.clone());
            let (key, command, shared) = (key.to_owned(), command.clone(), outcome.clone());
            background.spawn(async move {
                let is_ready = commands.block_or_pause(&key, &command).await;
                commands.under_way.lock().remove(&command);
                let _ = shared.set(is_ready);
            });
            outcome
        };
        let outcome = (self
            .under_way
            .lock()
            .entry(command)
            .or_insert_with_key(start))
        .clone();
        (self.closing_idle).call_once(|| background.spawn(self.clone().close_idle()));
        tokio::select! {
            is_ready = outcome.wait() => *is_ready,
            () = background.stopped() => false,
        }
    }

    async fn block_or_pause(&self, key: &str, command: &Command) -> bool {
        let poll_until = self.poll_until.lock().get(command.0).copied();
        if poll_until.is_none_or(|time| time <= Instant::now()) {
            let time = match self.block(key, command).await {
                Ok(is_ready) => return is_ready,
                Err(time) => Instant::now() + time,
            };
            self.poll_until.lock().insert(command.0, time);
        }
        sleep(self.poll).await;
        false
    }

    /// The error is for how long to poll.
    async fn block(&self, key: &str, (name, arguments): &Command) -> Result<bool, Duration> {
        let pipeline = (self.router.pipeline_for(key.as_bytes())).map_err(|_| BLOCK_FOR)?;
        let connection = self.connection_to(&pipeline.primary.address);
        connection.0.opened().await.map_err(|_| BLOCK_FOR)?;
        let send = (connection.0).send(name, arguments.iter().map(Value::from).collect());
        match timeout(BLOCK_FOR + self.router.dialer.timeout, send).await {
            Ok(Ok(Resp3Frame::SimpleError { data, .. })) if errors::refuses_blocking(&data) => {
                tracing::debug!(cause = &*data, "{name} is refused, so waiters poll");
                Err(REFUSAL_LASTS)
            }
            Ok(Ok(Resp3Frame::SimpleError { .. }) | Err(_)) | Err(_) => Err(BLOCK_FOR),
            Ok(Ok(reply)) => {
                self.idle.lock().push((Instant::now(), connection));
                Ok(!matches!(reply, Resp3Frame::Null))
            }
        }
    }

    fn connection_to(&self, address: &Address) -> CloseOnDrop {
        let mut idle = self.idle.lock();
        idle.retain(|(since, _)| {
            since.elapsed() < self.router.dialer.target.settings.ping_interval
        });
        match (idle.iter()).rposition(|(_, it)| it.0.address == *address && it.0.is_open()) {
            Some(index) => idle.swap_remove(index).1,
            None => {
                CloseOnDrop((self.router.dialer).dial(address, Purpose::Other, &Handle::current()))
            }
        }
    }

    async fn close_idle(self: Arc<Self>) {
        loop {
            sleep(LONGEST_IDLE).await;
            (self.idle.lock()).retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
        }
    }
}
