//! A connection on which a client receives the wake-ups, or the topics' messages, of one primary.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use fred::prelude::{FredResult, PubsubInterface};
use fred::types::Resp3Frame;
use futures_util::future::{try_join, try_join_all};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::messages::{self, Delivery};
use super::{Changes, DEFAULT_POLL, PendingSubscriptions, Subject, Subscriber};
use crate::config::{Address, PubSub};
use crate::failure::{Failure, FailureKind};
use crate::listeners::Signal;
use crate::resp::connection::dialer::Purpose;
use crate::resp::connection::{CloseOnDrop, Connection};
use crate::resp::errors;
use crate::resp::frames::{items, number};
use crate::resp::topology::Redirection;
use crate::resp::topology::monitor::CLUSTER_PERIOD;
use crate::runtime::backoff;

/// How many channels one command names.
const CHUNK: usize = 512;

pub(super) struct PubSubConnection {
    pub subscriber: Arc<Subscriber>,
    pub address: Address,
    pub pending: Arc<PendingSubscriptions>,
}

impl PubSubConnection {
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
                self.pending.changed.notified().await;
            }
            let dialer = &subscriber.dialer;
            let connection =
                CloseOnDrop(dialer.dial(&self.address, Purpose::WakeUps, &Handle::current()));
            let failure = tokio::select! {
                biased;
                Err(failure) = self.flush_changes(&connection.0, &mut failing_since) => failure,
                failure = connection.0.closed() => failure,
            };
            drop(connection);
            tracing::debug!(cause = %failure, "not subscribed; waiters poll meanwhile");
            dialer.topology_checks.request_now();
            let since = *failing_since.get_or_insert_with(Instant::now);
            if failure.is_transient() {
                subscriber.wake_all_at(&self.address, &failure);
                sleep(backoff(since.elapsed())).await;
            } else {
                // A refusal is not worth a new connection for each poll.
                let until = Instant::now() + subscriber.heartbeat;
                while subscriber.wake_all_at(&self.address, &failure) && Instant::now() < until {
                    sleep(subscriber.poll).await;
                    // Topics cannot poll, and a stream that was refused has gone by now.
                    if subscriber.is_for_topics() && !self.pending.is_empty() {
                        break;
                    }
                }
            }
        }
    }

    async fn listen(&self, connection: &Connection) -> Delivery {
        let (subscriber, address) = (self.subscriber.clone(), self.address.clone());
        let on_message = move |channel: &str, content: &[u8]| {
            let subscription = match &subscriber.subject {
                Subject::Pattern(pattern) => pattern,
                _ => channel,
            };
            subscriber.wake(&address, subscription, Signal::Message(channel, content));
        };
        let (subscriber, address) = (self.subscriber.clone(), self.address.clone());
        let on_loss = move || {
            let cause = Failure::transient("messages came faster than they were read");
            subscriber.wake_all_at(&address, &cause);
        };
        messages::deliver(connection.driver().await, on_message, on_loss)
    }

    /// Sends each change of the subscriptions to the server, until the connection fails.
    async fn flush_changes(
        &self,
        connection: &Connection,
        failing_since: &mut Option<Instant>,
    ) -> Result<(), Failure> {
        let (subscriber, limit) = (&self.subscriber, self.subscriber.dialer.timeout);
        let dialer = &subscriber.dialer;
        let may_drop = dialer.target.is_cluster() && subscriber.channels() != PubSub::Plain;
        let mut subscribed = may_drop.then(SubscribedChannels::default);
        let heartbeat = match subscribed {
            Some(_) => subscriber.heartbeat.min(CLUSTER_PERIOD),
            None => subscriber.heartbeat,
        };
        let mut delivery = None;
        loop {
            let mut missing = HashSet::new();
            if let Some(changes) = subscriber.take_changes(self) {
                connection.opened().await?;
                if delivery.is_none() {
                    delivery = Some(self.listen(connection).await);
                }
                let telling = self.tell_server(connection, &changes, subscribed.as_mut());
                let told = timeout(limit, telling).await;
                missing = told.map_err(|_| Failure::timed_out(limit))??;
                *failing_since = None;
                for channel in changes.wanted.iter().filter(|&it| !missing.contains(it)) {
                    subscriber.wake(&self.address, channel, Signal::Confirmed);
                }
            } else if connection.quiet_for() >= dialer.target.settings.ping_interval {
                connection.check(limit, &subscriber.background).await;
            }
            let mut pause = heartbeat;
            if !missing.is_empty() {
                let cause = Failure::transient("the node has dropped a subscription");
                for channel in &missing {
                    subscriber.wake(&self.address, channel, Signal::Gap(&cause));
                }
                dialer.topology_checks.request_now();
                self.pending.put_back(missing);
                pause = DEFAULT_POLL;
            }
            let _ = timeout(pause, self.pending.changed.notified()).await;
        }
    }

    /// Returns the sharded channels that the server may lack, although it should have them.
    async fn tell_server(
        &self,
        connection: &Connection,
        changes: &Changes,
        mut subscribed: Option<&mut SubscribedChannels>,
    ) -> Result<HashSet<String>, Failure> {
        let (channels, mut missing) = (self.subscriber.channels(), HashSet::new());
        if channels != PubSub::Plain {
            missing = change_sharded(connection, changes, subscribed.as_deref_mut()).await?;
        }
        if let Subject::Pattern(pattern) = &self.subscriber.subject {
            change_pattern(connection, pattern, changes).await?;
        } else if channels != PubSub::Sharded {
            change_plain(connection, changes).await?;
        }
        if changes.wanted.is_empty() {
            let pong = connection.query("PING", Vec::new()).await?;
            if let (Some(subscribed), []) = (subscribed, items(&pong)) {
                missing.extend(subscribed.take_if_more_than(0));
            }
        }
        Ok(missing)
    }
}

async fn change_plain(connection: &Connection, changes: &Changes) -> Result<(), Failure> {
    let driver = connection.driver().await;
    for chunk in (changes.unwanted.chunks(CHUNK)).chain(changes.moved.chunks(CHUNK)) {
        connection
            .request(driver.unsubscribe(chunk.to_vec()))
            .await?;
    }
    for chunk in changes.wanted.chunks(CHUNK) {
        confirm(connection, driver.subscribe(chunk.to_vec())).await?;
    }
    Ok(())
}

async fn change_pattern(
    connection: &Connection,
    pattern: &str,
    changes: &Changes,
) -> Result<(), Failure> {
    let driver = connection.driver().await;
    if !changes.wanted.is_empty() {
        confirm(connection, driver.psubscribe(pattern)).await?;
    } else if !changes.moved.is_empty() {
        connection.request(driver.punsubscribe(pattern)).await?;
    }
    Ok(())
}

/// The driver returns before the server has a plain subscription. A ping behind it gets the refusal, if there is
/// one, or else confirms it.
async fn confirm(
    connection: &Connection,
    subscribe: impl Future<Output = FredResult<()>>,
) -> Result<(), Failure> {
    let confirmed = try_join(
        connection.request(subscribe),
        connection.query("PING", Vec::new()),
    )
    .await;
    match confirmed.map_err(|failure| refused(connection, failure))?.1 {
        // Only a connection that has subscribed answers a ping with a list.
        Resp3Frame::Array { .. } => Ok(()),
        _ => Err(Failure::new(FailureKind::Config, "SUBSCRIBE had no effect")),
    }
}

/// Returns the channels that the node may lack, although it should have them.
///
/// The driver expects no reply to `SUNSUBSCRIBE`, so a redirection of that costs the connection. A channel that
/// has moved is therefore subscribed to once more, and left only if the node still serves it.
async fn change_sharded(
    connection: &Connection,
    changes: &Changes,
    subscribed: Option<&mut SubscribedChannels>,
) -> Result<HashSet<String>, Failure> {
    let in_cluster = subscribed.is_some();
    // One command cannot name channels of several slots.
    let join = |channel| join_sharded(connection, channel, in_cluster);
    let asked = || changes.wanted.iter().chain(&changes.moved);
    let replies = try_join_all(asked().map(join)).await?;
    let (wanted, moved) = replies.split_at(changes.wanted.len());
    let redirected = (changes.wanted.iter().zip(wanted)).filter(|it| it.1.is_none());
    let mut missing: HashSet<String> = redirected.map(|it| it.0.clone()).collect();
    let still_served = (changes.moved.iter().zip(moved)).filter(|it| it.1.is_some());
    let leaving = Vec::from_iter(changes.unwanted.iter().chain(still_served.map(|it| it.0)));

    if let Some(subscribed) = subscribed {
        for (channel, reply) in asked().zip(&replies) {
            subscribed.set(channel, reply.is_some());
        }
        let counts = (replies.iter().flatten()).filter_map(|it| number(items(it).last()?));
        if let Some(count) = counts.max() {
            missing.extend(subscribed.take_if_more_than(count));
        }
        for &channel in &leaving {
            subscribed.set(channel, false);
            missing.remove(channel);
        }
    }
    if !leaving.is_empty() {
        let driver = connection.driver().await;
        let leave = |channel| connection.request(driver.sunsubscribe(channel));
        let left = try_join_all(leaving.into_iter().map(leave));
        // The ping gets a redirection, which would otherwise pass for the reply to a later `SSUBSCRIBE`.
        let checked = try_join(left, connection.ping()).await;
        checked.map_err(|failure| refused(connection, failure))?;
    }
    Ok(missing)
}

/// `None` if the node does not serve the channel's slot.
async fn join_sharded(
    connection: &Connection,
    channel: &String,
    in_cluster: bool,
) -> Result<Option<Resp3Frame>, Failure> {
    let failure = match connection.send("SSUBSCRIBE", vec![channel.into()]).await {
        Ok(Resp3Frame::SimpleError { data, .. }) => {
            if in_cluster && Redirection::parse(&data, &connection.address).is_some() {
                return Ok(None);
            }
            errors::from_server(&data)
        }
        Ok(reply) => return Ok(Some(reply)),
        Err(failure) => failure,
    };
    Err(refused(connection, failure))
}

/// The sharded channels that a connection should have.
///
/// A node drops those of a slot that it loses, even for a moment between two topology checks, and the driver hides
/// its notice of that.
#[derive(Default)]
struct SubscribedChannels(HashSet<String>);

impl SubscribedChannels {
    fn set(&mut self, channel: &str, is_subscribed: bool) {
        if is_subscribed {
            self.0.insert(channel.to_owned());
        } else {
            self.0.remove(channel);
        }
    }

    /// Takes all channels if the node counts fewer, since it does not say which it lacks.
    fn take_if_more_than(&mut self, count: i64) -> HashSet<String> {
        if self.0.len() as i64 > count {
            mem::take(&mut self.0)
        } else {
            HashSet::new()
        }
    }
}

/// Proxies word their refusals in many ways. Only a broken connection, a redirection and Redis's own codes for
/// "not now" are known to pass.
fn refused(connection: &Connection, mut failure: Failure) -> Failure {
    let message = failure.to_string();
    let passes =
        connection.is_closed() || message.contains("MOVED") || errors::is_passing(&message);
    failure.kind = if passes {
        FailureKind::Transient
    } else {
        FailureKind::Config
    };
    failure
}
