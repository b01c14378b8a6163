//! The one connection on which a client hears of releases.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use fred::prelude::{EventInterface, PubsubInterface};
use fred::types::Message;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::time::{Instant, sleep, timeout};

use super::connection::{Connection, Dialer};
use crate::failure::Failure;
use crate::listeners::Listeners;
use crate::runtime::{Home, backoff};

/// How many channels one command names.
const CHUNK: usize = 512;

/// Rung when its subscription is confirmed, at each message, and whenever one may have been missed.
pub(crate) type Bell = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Subscriber {
    dialer: Arc<Dialer>,
    /// How often a quiet connection is tested.
    heartbeat: Duration,
    wishes: Mutex<Wishes>,
    wishes_changed: Notify,
}

#[derive(Default)]
struct Wishes {
    bells: Listeners<Bell>,
    /// Channels that gained or lost a bell since the server was last told.
    changed: HashSet<String>,
}

pub(crate) struct Subscription {
    subscriber: Arc<Subscriber>,
    channel: String,
    serial: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (channel, serial) = (mem::take(&mut self.channel), self.serial);
        self.subscriber
            .change(channel, |bells, channel| bells.remove(channel, serial));
    }
}

impl Subscriber {
    /// Connects at the first subscription.
    pub fn start(dialer: Arc<Dialer>, heartbeat: Duration, home: &Home) -> Arc<Self> {
        let subscriber = Arc::new(Self {
            dialer,
            heartbeat,
            wishes: Mutex::default(),
            wishes_changed: Notify::new(),
        });
        home.spawn(subscriber.clone().run());
        subscriber
    }

    pub fn subscribe(self: &Arc<Self>, channel: String, bell: Bell) -> Subscription {
        Subscription {
            serial: self.change(channel.clone(), |bells, channel| bells.add(channel, bell)),
            subscriber: self.clone(),
            channel,
        }
    }

    fn change<T>(
        &self,
        channel: String,
        change: impl FnOnce(&mut Listeners<Bell>, &str) -> T,
    ) -> T {
        let mut wishes = self.wishes.lock();
        let value = change(&mut wishes.bells, &channel);
        wishes.changed.insert(channel);
        drop(wishes);
        self.wishes_changed.notify_one();
        value
    }

    async fn run(self: Arc<Self>) {
        let mut failing_since = None;
        loop {
            while !self.start_afresh() {
                failing_since = None;
                self.wishes_changed.notified().await;
            }
            let connection = self.dialer.dial(&Handle::current());
            let messages = connection.driver().message_rx();
            let failure = tokio::select! {
                failure = connection.closed() => failure,
                failure = self.listen(messages) => failure,
                Err(failure) = self.follow_wishes(&connection, &mut failing_since) => failure,
            };
            tracing::debug!(cause = %failure, "not subscribed; waiters poll meanwhile");
            connection.close(failure);
            self.ring_all();
            sleep(backoff(
                failing_since.get_or_insert_with(Instant::now).elapsed(),
            ))
            .await;
        }
    }

    /// Notes that a new connection has no channels. False if none are wanted.
    fn start_afresh(&self) -> bool {
        let mut wishes = self.wishes.lock();
        wishes.changed = wishes.bells.topics().cloned().collect();
        !wishes.changed.is_empty()
    }

    async fn listen(&self, mut messages: Receiver<Message>) -> Failure {
        loop {
            match messages.recv().await {
                Ok(message) => self.ring(&message.channel),
                Err(RecvError::Lagged(_)) => self.ring_all(),
                Err(RecvError::Closed) => return Failure::transient("the connection was closed"),
            }
        }
    }

    /// Keeps the server's subscriptions as they are wanted, until the connection fails.
    async fn follow_wishes(
        &self,
        connection: &Connection,
        failing_since: &mut Option<Instant>,
    ) -> Result<(), Failure> {
        let limit = self.dialer.timeout;
        loop {
            let (wanted, unwanted, in_use) = {
                let mut wishes = self.wishes.lock();
                let changed = mem::take(&mut wishes.changed).into_iter();
                let (wanted, unwanted): (Vec<_>, Vec<_>) =
                    changed.partition(|channel| wishes.bells.has(channel));
                (wanted, unwanted, wishes.bells.topics().len() > 0)
            };
            if in_use || !unwanted.is_empty() {
                let told = timeout(limit, tell_server(connection, &wanted, &unwanted)).await;
                told.map_err(|_| Failure::timed_out(limit))??;
                *failing_since = None;
                wanted.iter().for_each(|channel| self.ring(channel));
            }
            let _ = timeout(self.heartbeat, self.wishes_changed.notified()).await;
        }
    }

    fn ring(&self, channel: &str) {
        let bells = self.wishes.lock().bells.of(channel);
        bells.iter().for_each(|bell| bell());
    }

    fn ring_all(&self) {
        let bells = self.wishes.lock().bells.all();
        bells.iter().for_each(|bell| bell());
    }
}

/// The driver returns before the server has a subscription. The reply to a ping behind it confirms it.
async fn tell_server(
    connection: &Connection,
    wanted: &[String],
    unwanted: &[String],
) -> Result<(), Failure> {
    connection.opened().await?;
    for channels in wanted.chunks(CHUNK) {
        connection
            .request(connection.driver().subscribe(channels.to_vec()))
            .await?;
    }
    for channels in unwanted.chunks(CHUNK) {
        connection
            .request(connection.driver().unsubscribe(channels.to_vec()))
            .await?;
    }
    connection.ping().await
}
