//! Talking to Redis. No other module names the driver.
//!
//! The driver is only ever given one server, and never reconnects. Sentinels and clusters are followed
//! here, so that no command is sent twice and no failover needs more than a new connection.
//!
//! An operation of a [`script`] joins a batch in a [`pipeline`], and leaves over a [`connection`]. [`topology`] knows
//! which server has its key, and [`primary`] whether that server is fit for locks. [`pubsub`] receives messages.

mod all_primaries;
mod blocking;
mod connection;
mod errors;
mod findings;
mod frames;
pub(crate) mod keys;
mod pipeline;
mod primary;
mod pubsub;
mod script;
mod topology;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use all_primaries::ScanPosition;
pub(crate) use blocking::BLOCK_FOR;
use blocking::BlockingCommands;
use connection::Connection;
use connection::dialer::Dialer;
pub(crate) use errors::unreadable_reply;
pub use frames::RedisValue;
use futures_util::FutureExt;
pub(crate) use pipeline::group::{is_together, together};
use pipeline::router::Router;
use pipeline::{OutcomeSender, Pipeline};
pub(crate) use primary::KnownReplicas;
use pubsub::patterns::Patterns;
use pubsub::{Subject, Subscriber, Subscription};
pub(crate) use script::message_pack::Packer;
pub(crate) use script::operation::{Action, DataWrite, GrantKey, Operation, Replication};
pub(crate) use script::{Outcome, Protocol, Script};
use tokio::sync::oneshot;
use topology::Layout;
use topology::monitor::TopologyMonitor;

use crate::config::{Deployment, RedisTarget, Timing};
use crate::failure::Failure;
use crate::listeners::Callback;
use crate::runtime::{BackgroundRuntime, Recheck};

/// One client's connections to one deployment.
pub(crate) struct Redis {
    router: Arc<Router>,
    subscriber: Arc<Subscriber>,
    /// Topics have a connection of their own, so that their traffic delays no wake-up.
    topics: Arc<Subscriber>,
    patterns: Arc<Patterns>,
    blocking: Arc<BlockingCommands>,
}

impl Redis {
    pub fn new(
        target: RedisTarget,
        client_id: &str,
        timing: &Timing,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        let dialer = Arc::new(Dialer::new(target, client_id, timing, &background, recheck));
        let router = Router::new(dialer.clone(), background.clone(), timing.watchdog_timeout);
        let subscriber = Subscriber::for_wake_ups(dialer.clone(), timing, background.clone());
        let redis = Self {
            router: router.clone(),
            subscriber: subscriber.clone(),
            topics: subscriber.with_subject(Subject::Topics),
            patterns: Arc::default(),
            blocking: BlockingCommands::new(router.clone(), subscriber.poll),
        };
        let (topics, patterns) = (redis.topics.clone(), redis.patterns.clone());
        let follow = move |layout: Layout| {
            if router.follow(&layout) {
                patterns.follow(&layout);
                topics.follow(layout.clone());
                subscriber.follow(layout);
            }
        };
        match &dialer.target.deployment {
            Deployment::Single(address) => follow(Layout::whole(address.clone())),
            _ => background.spawn(TopologyMonitor::new(dialer.clone()).run(follow)),
        }
        let period = (timing.renewal_timeout() / 8)
            .clamp(Duration::from_millis(5), Duration::from_millis(100));
        background.spawn(redis.router.clone().enforce_timeouts(period));
        redis
    }

    /// The operation is on its way when this returns.
    pub fn run(
        &self,
        operation: Operation,
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let is_split = self.is_cluster() && !keys::shares_slot_with_companions(&operation.name());
        self.start(operation, is_split, Router::submit)
    }

    /// Like [`Redis::run`], for a data object. Any name will do as long as it needs only one key.
    pub fn run_for_data(
        &self,
        operation: Operation,
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let is_split = self.is_cluster() && operation.has_keys_in_several_slots();
        self.start(operation, is_split, Router::submit_or_hold_back)
    }

    fn start(
        &self,
        operation: Operation,
        is_split: bool,
        submit: fn(&Arc<Router>, Operation, OutcomeSender),
    ) -> impl Future<Output = Result<Outcome, Failure>> + use<> {
        let (caller, reply) = oneshot::channel();
        if is_split {
            let _ = caller.send(Err(errors::split_name()));
        } else {
            submit(&self.router, operation, caller);
        }
        reply.map(|reply| reply.unwrap_or_else(|_| Err(Failure::stopped().with_unknown_outcome())))
    }

    /// Sends a command that blocks for [`BLOCK_FOR`] and changes nothing. False if it timed out or failed.
    pub async fn block_on(&self, key: &str, name: &'static str, arguments: Vec<String>) -> bool {
        self.blocking.wait(key, (name, arguments)).await
    }

    pub async fn ping(&self) -> Result<(), Failure> {
        if !self.router.has_layout() {
            let topology_check = self.router.dialer.topology_checks.next();
            tokio::select! {
                biased;
                checked = topology_check => checked?,
                () = self.router.background.stopped() => return Err(Failure::stopped()),
            }
            // One dead shard is no reason not to connect.
            if self.is_cluster() {
                return Ok(());
            }
        }
        let any_key = fastrand::u16(..).to_string();
        self.ask(&any_key, async |connection| connection.ping().await)
            .await
    }

    /// The random id of the primary's process, if there is only one and it tells.
    pub async fn run_id(&self) -> Result<Option<String>, Failure> {
        if self.is_cluster() {
            return Ok(None);
        }
        let info = self.ask("", async |connection| connection.info(Some("server")).await);
        Ok(info.await?.get("run_id").map(str::to_owned))
    }

    /// For a request outside the pipeline's batches, which the timeout check does not see.
    async fn ask<T>(
        &self,
        key: &str,
        request: impl AsyncFnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.ask_on(&self.router.pipeline_for(key.as_bytes())?, request)
            .await
    }

    async fn ask_on<T>(
        &self,
        pipeline: &Arc<Pipeline>,
        request: impl AsyncFnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (mut connection, limit) = (pipeline.connection(), self.router.dialer.timeout);
        if connection.is_in_doubt() {
            Box::pin(connection.check(limit / 2, &self.router.background)).await;
            connection = pipeline.connection();
        }
        connection.opened().await?;
        tokio::select! {
            biased;
            reply = request(&connection) => reply,
            _ = self.router.background.pause(limit) => {
                pipeline.hang_up(&Failure::timed_out(limit));
                Err(Failure::timed_out(limit))
            }
        }
    }

    pub fn subscribe(&self, channel: String, callback: Callback) -> Subscription {
        self.subscriber.subscribe(channel, callback)
    }

    pub fn subscribe_to_topic(&self, channel: String, callback: Callback) -> Subscription {
        self.topics.subscribe(channel, callback)
    }

    pub fn subscribe_to_pattern(&self, pattern: &str, callback: Callback) -> impl Send + use<> {
        self.patterns.subscribe(&self.topics, pattern, callback)
    }

    /// What the last inspection of the key's primary has found.
    pub fn replicas_of(&self, key: &str) -> KnownReplicas {
        let primary = self
            .router
            .pipeline_for(key.as_bytes())
            .map(|it| it.primary.clone());
        primary.map_or(KnownReplicas::Possible, |it| {
            it.known_replicas(self.router.background.now())
        })
    }

    /// A number for the primary that has this key.
    pub fn server_of(&self, key: &str) -> u64 {
        self.router.server_of(key.as_bytes())
    }

    pub fn started_at(&self) -> Option<tokio::time::Instant> {
        self.router.dialer.uptime.started_at()
    }

    /// From now on no [`DataWrite::Undoable`] waits for the replicas.
    pub fn begin_closing(&self) {
        let _ = self.router.dialer.closing.set(());
    }

    pub fn close(&self) {
        self.router.close();
    }

    pub fn is_cluster(&self) -> bool {
        self.router.dialer.target.is_cluster()
    }
}
