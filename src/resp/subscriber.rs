//! Who listens to which channel, and at which primary.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::dialer::Dialer;
use super::post::Post;
use super::topology::Layout;
use crate::config::{Address, PubSub, Timing};
use crate::failure::Failure;
use crate::listeners::{Ear, Listeners, Signal};
use crate::runtime::Home;

pub(super) const DEFAULT_POLL: Duration = Duration::from_millis(100);

pub(super) struct Subscriber {
    pub dialer: Arc<Dialer>,
    /// How often a quiet connection is tested.
    pub heartbeat: Duration,
    /// How often to ring where the server refuses subscriptions.
    pub poll: Duration,
    /// In place of the kind that carries wake-ups.
    channels: Option<PubSub>,
    home: Home,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    bells: Listeners<Ear>,
    layout: Layout,
    /// Each with what ends its task when it is dropped.
    posts: HashMap<Address, (Arc<Wishes>, oneshot::Receiver<()>)>,
}

/// The channels of one post that gained or lost a bell since its server was last told.
#[derive(Default)]
pub(super) struct Wishes {
    channels: Mutex<HashSet<String>>,
    pub changed: Notify,
}

impl Wishes {
    pub fn is_empty(&self) -> bool {
        self.channels.lock().is_empty()
    }

    fn add(&self, channel: String) {
        self.channels.lock().insert(channel);
        self.changed.notify_one();
    }

    /// For the post itself, which needs no waking.
    pub fn put_back(&self, channels: HashSet<String>) {
        self.channels.lock().extend(channels);
    }
}

/// What one post has to tell its server.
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
        table.bells.remove(&self.channel, self.serial);
        self.subscriber
            .tell_post(&mut table, mem::take(&mut self.channel));
    }
}

impl Subscriber {
    /// Connects at the first subscription.
    pub fn new(
        dialer: Arc<Dialer>,
        channels: Option<PubSub>,
        timing: &Timing,
        home: Home,
    ) -> Arc<Self> {
        Arc::new(Self {
            channels,
            dialer,
            heartbeat: timing.watchdog_timeout,
            poll: timing.poll_interval.unwrap_or(DEFAULT_POLL),
            home,
            table: Mutex::default(),
        })
    }

    pub fn is_for_topics(&self) -> bool {
        self.channels.is_some()
    }

    pub fn channels(&self) -> PubSub {
        self.channels.unwrap_or_else(|| self.dialer.channels())
    }

    pub fn subscribe(self: &Arc<Self>, channel: String, bell: Ear) -> Subscription {
        let mut table = self.table.lock();
        let serial = table.bells.add(&channel, bell);
        self.tell_post(&mut table, channel.clone());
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
        let moved: Vec<String> = table.bells.topics().filter(has_moved).cloned().collect();
        let former = mem::replace(&mut table.layout, layout.clone());
        (table.posts).retain(|address, _| layout.primaries().any(|it| it == address));
        let mut bells = Vec::new();
        for channel in moved {
            bells.extend(table.bells.of(&channel));
            let former_post = (former.primary_of(&channel)).and_then(|it| table.posts.get(it));
            if let Some((wishes, _)) = former_post {
                wishes.add(channel.clone());
            }
            self.tell_post(&mut table, channel);
        }
        drop(table);
        let cause = Failure::transient("the servers have changed");
        bells.iter().for_each(|bell| bell(Signal::Gap(&cause)));
    }

    /// A plain channel is heard on any node, but only its slot's can count the listeners of a release.
    fn tell_post(self: &Arc<Self>, Table { layout, posts, .. }: &mut Table, channel: String) {
        let Some(address) = layout.primary_of(&channel) else {
            return;
        };
        let (wishes, _) = posts.entry(address.clone()).or_insert_with(|| {
            let (wishes, (wanted, keep)) = (Arc::<Wishes>::default(), oneshot::channel());
            let post = Post {
                subscriber: self.clone(),
                address: address.clone(),
                wishes: wishes.clone(),
            };
            self.home.spawn(post.run(wanted));
            (wishes, keep)
        });
        wishes.add(channel);
    }

    /// Notes that a new connection has no channels. False if none are wanted.
    pub fn start_afresh(&self, post: &Post) -> bool {
        let table = self.table.lock();
        let mut channels = post.wishes.channels.lock();
        *channels = table.channels_at(&post.address).cloned().collect();
        !channels.is_empty()
    }

    /// `None` if there are no changes and nobody listens at all.
    pub fn take_wishes(&self, post: &Post) -> Option<Changes> {
        let table = self.table.lock();
        let channels = mem::take(&mut *post.wishes.channels.lock());
        if channels.is_empty() && table.bells.topics().len() == 0 {
            return None;
        }
        let mut changes = Changes::default();
        for channel in channels {
            if !table.is_at(&post.address, &channel) {
                changes.moved.push(channel);
            } else if table.bells.has(&channel) {
                changes.wanted.push(channel);
            } else {
                changes.unwanted.push(channel);
            }
        }
        Some(changes)
    }

    /// Ignores a channel's former server, or a message would arrive twice while its subscription moves.
    pub fn ring(&self, from: &Address, channel: &str, signal: Signal<'_>) {
        let table = self.table.lock();
        if table.is_at(from, channel) {
            let bells = table.bells.of(channel);
            drop(table);
            bells.iter().for_each(|bell| bell(signal));
        }
    }

    /// False if nobody listens there.
    pub fn ring_all_at(&self, address: &Address, cause: &Failure) -> bool {
        let table = self.table.lock();
        let bells: Vec<Ear> = table
            .channels_at(address)
            .flat_map(|it| table.bells.of(it))
            .collect();
        drop(table);
        bells.iter().for_each(|bell| bell(Signal::Gap(cause)));
        !bells.is_empty()
    }
}

impl Table {
    fn is_at(&self, address: &Address, channel: &str) -> bool {
        self.layout.primary_of(channel) == Some(address)
    }

    fn channels_at(&self, address: &Address) -> impl Iterator<Item = &String> {
        (self.bells.topics()).filter(move |channel| self.is_at(address, channel))
    }
}
