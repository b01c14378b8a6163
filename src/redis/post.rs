//! The one connection on which a client hears of the releases at one primary.

use std::collections::HashSet;
use std::sync::Arc;

use fred::prelude::{EventInterface, PubsubInterface};
use fred::types::Resp3Frame;
use futures_util::future::{try_join, try_join_all};
use tokio::runtime::Handle;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{CloseOnDrop, Connection};
use super::dialer::Purpose;
use super::frames::{items, number};
use super::subscriber::{Subscriber, Wishes};
use super::survey::CLUSTER_PERIOD;
use crate::config::{Address, PubSub};
use crate::failure::{Failure, FailureKind};
use crate::listeners::Signal;
use crate::runtime::backoff;

/// How many channels one command names.
const CHUNK: usize = 512;

pub(super) struct Post {
    pub subscriber: Arc<Subscriber>,
    pub address: Address,
    pub wishes: Arc<Wishes>,
}

impl Post {
    pub async fn run(self, mut wanted: oneshot::Sender<()>) {
        tokio::select! {
            biased;
            () = wanted.closed() => {}
            () = self.stay_subscribed() => {}
        }
    }

    async fn stay_subscribed(&self) {
        let (subscriber, mut failing_since) = (&self.subscriber, None);
        loop {
            while !subscriber.start_afresh(self) {
                failing_since = None;
                self.wishes.changed.notified().await;
            }
            let dialer = &subscriber.dialer;
            let connection =
                CloseOnDrop(dialer.dial(&self.address, Purpose::WakeUps, &Handle::current()));
            let failure = tokio::select! {
                biased;
                failure = self.listen(&connection.0) => failure,
                Err(failure) = self.follow_wishes(&connection.0, &mut failing_since) => failure,
                failure = connection.0.closed() => failure,
            };
            drop(connection);
            tracing::debug!(cause = %failure, "not subscribed; waiters poll meanwhile");
            dialer.surveys.prod();
            let since = *failing_since.get_or_insert_with(Instant::now);
            if failure.is_transient() {
                subscriber.ring_all_at(&self.address, &failure);
                sleep(backoff(since.elapsed())).await;
            } else {
                // A refusal is not worth a new connection for each poll.
                let until = Instant::now() + subscriber.heartbeat;
                while subscriber.ring_all_at(&self.address, &failure) && Instant::now() < until {
                    sleep(subscriber.poll).await;
                    // Topics cannot poll, and a stream that was refused has gone by now.
                    if subscriber.is_for_topics() && !self.wishes.is_empty() {
                        break;
                    }
                }
            }
        }
    }

    async fn listen(&self, connection: &Connection) -> Failure {
        let mut messages = connection.driver().await.message_rx();
        loop {
            match messages.recv().await {
                Ok(message) => {
                    let content = message.value.as_bytes().unwrap_or_default();
                    self.subscriber
                        .ring(&message.channel, Signal::Message(content));
                }
                Err(RecvError::Lagged(_)) => {
                    let cause = Failure::transient("messages came faster than they were read");
                    self.subscriber.ring_all_at(&self.address, &cause);
                }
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
        let (subscriber, limit) = (&self.subscriber, self.subscriber.dialer.timeout);
        let dialer = &subscriber.dialer;
        let may_drop = dialer.target.is_cluster() && subscriber.channels() != PubSub::Plain;
        let mut roll = may_drop.then(Roll::default);
        let heartbeat = match roll {
            Some(_) => subscriber.heartbeat.min(CLUSTER_PERIOD),
            None => subscriber.heartbeat,
        };
        loop {
            let (wanted, unwanted, in_use) = subscriber.take_wishes(self);
            if in_use || !unwanted.is_empty() {
                let telling = self.tell_server(connection, &wanted, &unwanted, roll.as_mut());
                let told = timeout(limit, telling).await;
                told.map_err(|_| Failure::timed_out(limit))??;
                *failing_since = None;
                wanted
                    .iter()
                    .for_each(|channel| subscriber.ring(channel, Signal::Confirmed));
            }
            let _ = timeout(heartbeat, self.wishes.changed.notified()).await;
        }
    }

    /// The driver returns before the server has a plain subscription. A ping behind it gets the refusal, if
    /// there is one, or else confirms it.
    async fn tell_server(
        &self,
        connection: &Connection,
        wanted: &[String],
        unwanted: &[String],
        mut roll: Option<&mut Roll>,
    ) -> Result<(), Failure> {
        connection.opened().await?;
        let (driver, channels) = (connection.driver().await, self.subscriber.channels());
        if channels != PubSub::Plain {
            // One command cannot name channels of several slots.
            let join = |channel: &String| connection.query("SSUBSCRIBE", vec![channel.into()]);
            let joined = try_join_all(wanted.iter().map(join))
                .await
                .map_err(|failure| refused(connection, failure))?;
            if let Some(roll) = &mut roll {
                roll.update(wanted, &joined, unwanted)?;
            }
            let leave = |channel| connection.request(driver.sunsubscribe(channel));
            try_join_all(unwanted.iter().map(leave)).await?;
        }
        if channels != PubSub::Sharded {
            for chunk in unwanted.chunks(CHUNK) {
                connection
                    .request(driver.unsubscribe(chunk.to_vec()))
                    .await?;
            }
            for chunk in wanted.chunks(CHUNK) {
                let subscribe = connection.request(driver.subscribe(chunk.to_vec()));
                let confirmed = try_join(subscribe, connection.query("PING", Vec::new())).await;
                // Only a connection that has subscribed answers a ping with a list.
                if !matches!(
                    confirmed.map_err(|failure| refused(connection, failure))?.1,
                    Resp3Frame::Array { .. }
                ) {
                    return Err(Failure::new(FailureKind::Config, "SUBSCRIBE had no effect"));
                }
            }
        }
        if wanted.is_empty() {
            let pong = connection.query("PING", Vec::new()).await?;
            if let (Some(roll), []) = (roll, items(&pong)) {
                roll.check(0)?;
            }
        }
        Ok(())
    }
}

/// The sharded channels that a connection should have.
///
/// A node drops those of a slot that it loses, even for a moment between two surveys, and the driver hides
/// its notice of that.
#[derive(Default)]
struct Roll(HashSet<String>);

impl Roll {
    fn update(
        &mut self,
        joined: &[String],
        replies: &[Resp3Frame],
        leaving: &[String],
    ) -> Result<(), Failure> {
        self.0.extend(joined.iter().cloned());
        let count = replies
            .iter()
            .filter_map(|it| number(items(it).last()?))
            .max();
        count.map_or(Ok(()), |count| self.check(count))?;
        for channel in leaving {
            self.0.remove(channel);
        }
        Ok(())
    }

    fn check(&self, count: i64) -> Result<(), Failure> {
        if count < self.0.len() as i64 {
            return Err(Failure::transient("the node has dropped a subscription"));
        }
        Ok(())
    }
}

/// Proxies word their refusals in many ways. Only a redirection or a broken connection is known to pass.
fn refused(connection: &Connection, mut failure: Failure) -> Failure {
    let passes = connection.is_closed() || failure.to_string().contains("MOVED");
    failure.kind = if passes {
        FailureKind::Transient
    } else {
        FailureKind::Config
    };
    failure
}
