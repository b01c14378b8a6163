//! Sending each operation to the primary that has its key.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::batch::{Batch, OutcomeSender};
use super::{Pipeline, group};
use crate::config::Address;
use crate::failure::Failure;
use crate::resp::connection::dialer::Dialer;
use crate::resp::connection::keep_alive::SIGNAL_PERIOD;
use crate::resp::errors;
use crate::resp::primary::Primary;
use crate::resp::script::operation::Operation;
use crate::resp::topology::voters::Voters;
use crate::resp::topology::{Layout, Redirection};
use crate::runtime::BackgroundRuntime;

const MOST_REDIRECTIONS: u8 = 5;
/// How many releases that no replica has acknowledged are kept for a failover, and for how long. The
/// others' locks would end with their TTL.
const MOST_KEPT_RELEASES: usize = 4096;
const RELEASE_KEPT_FOR: Duration = Duration::from_secs(60);

pub(crate) struct Router {
    pub dialer: Arc<Dialer>,
    pub background: BackgroundRuntime,
    pub voters: Arc<Voters>,
    watchdog_timeout: Duration,
    routes: RwLock<Routes>,
    releases: Mutex<VecDeque<UnreplicatedRelease>>,
}

/// A release that the replicas may lack, with when and on which primary it was done.
type UnreplicatedRelease = (Instant, Arc<Primary>, Operation);

#[derive(Default)]
struct Routes {
    layout: Layout,
    nodes: BTreeMap<Address, Node>,
    closed: bool,
}

struct Node {
    primary: Arc<Primary>,
    /// One for each runtime that calls, so that a reply crosses no thread and a blocked runtime holds up
    /// only itself. The flag is for operations that follow an `ASK`.
    pipelines: Vec<((runtime::Id, bool), Arc<Pipeline>)>,
}

impl Node {
    fn pipeline(&self, key: (runtime::Id, bool)) -> Option<Arc<Pipeline>> {
        let entry = self.pipelines.iter().find(|entry| entry.0 == key);
        entry.map(|entry| entry.1.clone())
    }

    fn close(self, cause: &Failure) {
        self.pipelines
            .iter()
            .for_each(|(_, pipeline)| pipeline.close(cause.clone()));
    }
}

impl Router {
    pub fn new(
        dialer: Arc<Dialer>,
        background: BackgroundRuntime,
        watchdog_timeout: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            voters: Voters::new(dialer.clone(), background.clone()),
            watchdog_timeout,
            dialer,
            background,
            routes: RwLock::default(),
            releases: Mutex::default(),
        })
    }

    pub fn submit(self: &Arc<Self>, operation: Operation, caller: OutcomeSender) {
        match self.pipeline_for(operation.main_key()) {
            Ok(pipeline) => pipeline.submit(operation, caller),
            Err(failure) => drop(caller.send(Err(failure))),
        }
    }

    /// Like [`Router::submit`], for an operation that may join a [group](super::group).
    pub fn submit_or_hold_back(self: &Arc<Self>, operation: Operation, caller: OutcomeSender) {
        if group::is_together()
            && let Ok(pipeline) = self.pipeline_for(operation.main_key())
        {
            return group::hold_back(pipeline, operation, caller);
        }
        self.submit(operation, caller);
    }

    pub fn has_layout(&self) -> bool {
        self.routes.read().layout.primaries().len() > 0
    }

    pub fn server_of(&self, key: &[u8]) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        hasher.hash_one(self.routes.read().layout.primary_of(key))
    }

    pub fn pipeline_for(self: &Arc<Self>, key: &[u8]) -> Result<Arc<Pipeline>, Failure> {
        let runtime = self.background.nearest_runtime();
        self.pipeline_on(&runtime.ok_or_else(Failure::stopped)?, key)
    }

    pub fn pipeline_on(
        self: &Arc<Self>,
        runtime: &Handle,
        key: &[u8],
    ) -> Result<Arc<Pipeline>, Failure> {
        let routes = self.routes.read();
        let Some(address) = routes.layout.primary_of(key) else {
            drop(routes);
            return Err(self.dialer.topology_checks.why_no_primary());
        };
        let node = routes.nodes.get(address);
        if let Some(pipeline) = node.and_then(|node| node.pipeline((runtime.id(), false))) {
            return Ok(pipeline);
        }
        drop(routes);
        // Looked up again, or a primary that was demoted meanwhile would come back, known to have no replica.
        let mut routes = self.routes.write();
        let address = routes.layout.primary_of(key).cloned();
        let address = address.ok_or_else(errors::demoted)?;
        self.pipeline_to(&mut routes, &address, runtime, false)
    }

    /// One for each primary.
    pub fn all_pipelines(self: &Arc<Self>) -> Result<Vec<Arc<Pipeline>>, Failure> {
        let runtime = self
            .background
            .nearest_runtime()
            .ok_or_else(Failure::stopped)?;
        if !self.has_layout() {
            return Err(self.dialer.topology_checks.why_no_primary());
        }
        let mut routes = self.routes.write();
        let primaries: HashSet<Address> = routes.layout.primaries().cloned().collect();
        let pipeline = |address| self.pipeline_to(&mut routes, address, &runtime, false);
        primaries.iter().map(pipeline).collect()
    }

    fn pipeline_to(
        self: &Arc<Self>,
        routes: &mut Routes,
        address: &Address,
        runtime: &Handle,
        asking: bool,
    ) -> Result<Arc<Pipeline>, Failure> {
        if routes.closed {
            return Err(Failure::stopped());
        }
        let node = routes.nodes.entry(address.clone()).or_insert_with(|| Node {
            primary: Arc::new(Primary::new(
                address.clone(),
                self.dialer.clone(),
                self.watchdog_timeout,
            )),
            pipelines: Vec::new(),
        });
        let key = (runtime.id(), asking);
        Ok(node.pipeline(key).unwrap_or_else(|| {
            let pipeline = Pipeline::new(self, node.primary.clone(), runtime.clone(), asking);
            node.pipelines.push((key, pipeline.clone()));
            pipeline
        }))
    }

    pub(super) fn redirect(
        self: &Arc<Self>,
        batch: Batch,
        Redirection { to, asking }: &Redirection,
        runtime: &Handle,
    ) {
        self.dialer.topology_checks.request_now();
        let pipeline = self.pipeline_to(&mut self.routes.write(), to, runtime, *asking);
        let pipeline = match pipeline {
            Ok(pipeline) => pipeline,
            Err(failure) => return batch.fail(failure),
        };
        for (mut operation, caller) in batch.into_calls() {
            operation.redirections += 1;
            if operation.redirections > MOST_REDIRECTIONS {
                let _ = caller.send(Err(Failure::transient(
                    "the cluster's nodes disagree on who has its slot",
                )));
            } else {
                pipeline.clone().submit(operation, caller);
            }
        }
    }

    /// Adopts a layout, and says whether it is a new one.
    pub fn follow(self: &Arc<Self>, layout: &Layout) -> bool {
        let mut routes = self.routes.write();
        let (changed, mut demoted) = (routes.layout != *layout, Vec::new());
        if changed {
            let old = std::mem::replace(&mut routes.layout, layout.clone());
            let gone = old
                .primaries()
                .filter(|&old| layout.primaries().all(|new| new != old));
            demoted.extend(gone.filter_map(|address| routes.nodes.remove(address)));
        }
        drop(routes);
        for node in demoted {
            node.close(&errors::demoted());
            // Its connections would ask for this only once their runtimes run.
            self.dialer.recheck.request();
        }
        self.repeat_releases(layout);
        changed
    }

    /// Keeps a release that the replicas may lack, for the case that one of them takes over.
    pub fn repeat_after_failover(&self, release: UnreplicatedRelease) {
        let mut releases = self.releases.lock();
        if releases.len() == MOST_KEPT_RELEASES {
            releases.pop_front();
        }
        releases.push_back(release);
    }

    fn repeat_releases(self: &Arc<Self>, layout: &Layout) {
        let now = self.background.now();
        let mut releases = self.releases.lock();
        let (moved, unmoved): (VecDeque<_>, _) = (releases.drain(..))
            .filter(|(since, ..)| now < *since + RELEASE_KEPT_FOR)
            .partition(|(_, sent_to, operation)| {
                let primary = layout.primary_of(operation.main_key());
                primary.is_some_and(|primary| *primary != sent_to.address)
            });
        *releases = unmoved;
        drop(releases);
        for release in moved {
            let (router, (caller, reply)) = (self.clone(), oneshot::channel());
            self.submit(release.2.clone(), caller);
            self.background.spawn(async move {
                if let Ok(Err(_)) = reply.await {
                    router.repeat_after_failover(release);
                }
            });
        }
    }

    /// Drops connections whose reply is overdue, keeps idle ones alive, and forgets the pipelines of runtimes that have ended. One
    /// timer for all is cheaper than one for each request, and works while a caller's runtime is blocked.
    pub async fn enforce_timeouts(self: Arc<Self>, period: Duration) {
        let mut signalled_at = Instant::now();
        loop {
            tokio::time::sleep(period).await;
            let pipelines = self.pipelines_in_use();
            pipelines.iter().for_each(|it| it.enforce_deadlines());
            pipelines.iter().for_each(Pipeline::send_gathered);
            if signalled_at.elapsed() >= SIGNAL_PERIOD {
                pipelines.iter().for_each(|it| it.signal_idle_connections());
                signalled_at = Instant::now();
            }
        }
    }

    fn pipelines_in_use(&self) -> Vec<Arc<Pipeline>> {
        let Routes { layout, nodes, .. } = &mut *self.routes.write();
        nodes.retain(|address, node| {
            node.pipelines
                .retain(|(_, pipeline)| Arc::strong_count(pipeline) > 1 || pipeline.is_connected());
            !node.pipelines.is_empty() || layout.primaries().any(|primary| primary == address)
        });
        let pipelines = nodes.values().flat_map(|node| &node.pipelines);
        pipelines.map(|(_, pipeline)| pipeline.clone()).collect()
    }

    pub fn close(&self) {
        let mut routes = self.routes.write();
        routes.closed = true;
        let nodes = std::mem::take(&mut routes.nodes);
        drop(routes);
        nodes
            .into_values()
            .for_each(|node| node.close(&Failure::stopped()));
    }
}
