//! Subscriptions: who listens to which channel, and at which primary.

mod connection;
mod messages;
pub(super) mod patterns;

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::config::{Address, PubSub, Timing};
use crate::failure::Failure;
use crate::listeners::{Callback, Listeners, Signal};
use crate::resp::connection::dialer::Dialer;
use crate::resp::topology::Layout;
use crate::runtime::BackgroundRuntime;
use connection::PubSubConnection;

pub(super) const DEFAULT_POLL: Duration = Duration::from_millis(100);

pub(super) struct Subscriber {
    pub dialer: Arc<Dialer>,
    /// How often a quiet connection is tested.
    pub heartbeat: Duration,
    /// How often waiters are woken to poll, if the server refuses subscriptions.
    pub poll: Duration,
    subject: Subject,
    background: BackgroundRuntime,
    table: Mutex<Subscriptions>,
}

/// What a subscriber listens to.
#[derive(PartialEq)]
pub(super) enum Subject {
    WakeUps,
    Topics,
    /// It stands in the place of a channel's name.
    Pattern(String),
}

#[derive(Default)]
struct Subscriptions {
    callbacks: Listeners<Callback>,
    layout: Layout,
    /// The connection to each primary. Dropping the receiver ends its task.
    pub_subs: HashMap<Address, (Arc<PendingSubscriptions>, oneshot::Receiver<()>)>,
}

/// Channels to subscribe to, or unsubscribe from, on the next flush.
#[derive(Default)]
pub(super) struct PendingSubscriptions {
    channels: Mutex<HashSet<String>>,
    pub changed: Notify,
}

impl PendingSubscriptions {
    pub fn is_empty(&self) -> bool {
        self.channels.lock().is_empty()
    }

    fn add(&self, channel: String) {
        self.channels.lock().insert(channel);
        self.changed.notify_one();
    }

    /// For the pub/sub connection itself, which needs no waking.
    pub fn put_back(&self, channels: HashSet<String>) {
        self.channels.lock().extend(channels);
    }
}

/// What one pub/sub connection has to tell its server.
#[derive(Default)]
pub(super) struct Changes {
    pub wanted: Vec<String>,
    pub unwanted: Vec<String>,
    /// Channels whose slot is no longer at this server.
    pub moved: Vec<String>,
}

pub(crate) struct Subscription {
    subscriber: Arc<Subscriber>,
    channel: String,
    serial: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut table = self.subscriber.table.lock();
        table.callbacks.remove(&self.channel, self.serial);
        self.subscriber
            .tell_pub_sub(&mut table, mem::take(&mut self.channel));
    }
}

impl Subscriber {
    /// Connects at the first subscription.
    pub fn for_wake_ups(
        dialer: Arc<Dialer>,
        timing: &Timing,
        background: BackgroundRuntime,
    ) -> Arc<Self> {
        Arc::new(Self {
            subject: Subject::WakeUps,
            heartbeat: (timing.watchdog_timeout).min(dialer.target.settings.ping_interval),
            dialer,
            poll: timing.poll_interval.unwrap_or(DEFAULT_POLL),
            background,
            table: Mutex::default(),
        })
    }

    /// Another one, with the same settings.
    pub fn with_subject(&self, subject: Subject) -> Arc<Self> {
        Arc::new(Self {
            subject,
            dialer: self.dialer.clone(),
            background: self.background.clone(),
            table: Mutex::default(),
            ..*self
        })
    }

    pub fn is_for_topics(&self) -> bool {
        self.subject != Subject::WakeUps
    }

    pub fn channels(&self) -> PubSub {
        match self.subject {
            Subject::WakeUps => self.dialer.channels(),
            _ => PubSub::Plain,
        }
    }

    pub fn subscribe(self: &Arc<Self>, channel: String, callback: Callback) -> Subscription {
        let mut table = self.table.lock();
        let serial = table.callbacks.add(&channel, callback);
        self.tell_pub_sub(&mut table, channel.clone());
        Subscription {
            subscriber: self.clone(),
            channel,
            serial,
        }
    }

    /// Moves the subscriptions whose slot has a new primary, and leaves the others alone.
    pub fn follow(self: &Arc<Self>, layout: Layout) {
        let mut table = self.table.lock();
        let has_moved = |it: &&String| table.layout.primary_of(it) != layout.primary_of(it);
        let moved = Vec::from_iter(table.callbacks.topics().filter(has_moved).cloned());
        let former = mem::replace(&mut table.layout, layout.clone());
        (table.pub_subs).retain(|address, _| layout.primaries().any(|it| it == address));
        let mut callbacks = Vec::new();
        for channel in moved {
            callbacks.extend(table.callbacks.of(&channel));
            let former_pub_sub =
                (former.primary_of(&channel)).and_then(|it| table.pub_subs.get(it));
            if let Some((pending, _)) = former_pub_sub {
                pending.add(channel.clone());
            }
            self.tell_pub_sub(&mut table, channel);
        }
        drop(table);
        let cause = Failure::transient("the servers have changed");
        callbacks
            .iter()
            .for_each(|callback| callback(Signal::Gap(&cause)));
    }

    /// Queues a change at the primary of the channel's slot, since a release counts only that node's listeners.
    fn tell_pub_sub(self: &Arc<Self>, table: &mut Subscriptions, channel: String) {
        let Some(address) = table.layout.primary_of(&channel) else {
            return;
        };
        let (pending, _) = table.pub_subs.entry(address.clone()).or_insert_with(|| {
            let (pending, (wanted, keep)) =
                (Arc::<PendingSubscriptions>::default(), oneshot::channel());
            let pub_sub = PubSubConnection {
                subscriber: self.clone(),
                address: address.clone(),
                pending: pending.clone(),
            };
            self.background.spawn(pub_sub.run(wanted));
            (pending, keep)
        });
        pending.add(channel);
    }

    /// Notes that a new connection has no channels. False if none are wanted.
    fn start_afresh(&self, pub_sub: &PubSubConnection) -> bool {
        let table = self.table.lock();
        let mut channels = pub_sub.pending.channels.lock();
        *channels = table.channels_at(&pub_sub.address).cloned().collect();
        !channels.is_empty()
    }

    /// `None` if there are no changes and nobody listens at all.
    fn take_changes(&self, pub_sub: &PubSubConnection) -> Option<Changes> {
        let table = self.table.lock();
        let channels = mem::take(&mut *pub_sub.pending.channels.lock());
        if channels.is_empty() && table.callbacks.topics().len() == 0 {
            return None;
        }
        let mut changes = Changes::default();
        for channel in channels {
            if !table.is_at(&pub_sub.address, &channel) {
                changes.moved.push(channel);
            } else if table.callbacks.has(&channel) {
                changes.wanted.push(channel);
            } else {
                changes.unwanted.push(channel);
            }
        }
        Some(changes)
    }

    /// Ignores a channel's former server, or a message would arrive twice while its subscription moves.
    pub fn wake(&self, from: &Address, channel: &str, signal: Signal<'_>) {
        let table = self.table.lock();
        if table.is_at(from, channel) {
            let callbacks = table.callbacks.of(channel);
            drop(table);
            callbacks.iter().for_each(|callback| callback(signal));
        }
    }

    /// False if nobody listens there.
    pub fn wake_all_at(&self, address: &Address, cause: &Failure) -> bool {
        let table = self.table.lock();
        let callbacks: Vec<Callback> = table
            .channels_at(address)
            .flat_map(|it| table.callbacks.of(it))
            .collect();
        drop(table);
        callbacks
            .iter()
            .for_each(|callback| callback(Signal::Gap(cause)));
        !callbacks.is_empty()
    }
}

impl Subscriptions {
    fn is_at(&self, address: &Address, channel: &str) -> bool {
        self.layout.primary_of(channel) == Some(address)
    }

    fn channels_at(&self, address: &Address) -> impl Iterator<Item = &String> {
        (self.callbacks.topics()).filter(move |channel| self.is_at(address, channel))
    }
}
