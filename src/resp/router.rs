//! Sending each operation to the primary that has its key.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::batch::{Batch, Caller};
use super::dialer::Dialer;
use super::errors;
use super::lane::Lane;
use super::operation::Operation;
use super::primary::Primary;
use super::topology::{Layout, Redirection};
use super::voters::Voters;
use crate::config::Address;
use crate::failure::Failure;
use crate::runtime::Home;

const MOST_REDIRECTIONS: u8 = 5;
/// How many releases that no replica has acknowledged are kept for a failover, and for how long. The
/// others' locks would end with their TTL.
const MOST_DOUBTFUL: usize = 4096;
const LONGEST_DOUBT: Duration = Duration::from_secs(60);

pub(super) struct Router {
    pub dialer: Arc<Dialer>,
    pub home: Home,
    pub voters: Arc<Voters>,
    watchdog_timeout: Duration,
    routes: RwLock<Routes>,
    doubtful: Mutex<VecDeque<Doubt>>,
}

/// A release, with when and where it was done.
type Doubt = (Instant, Arc<Primary>, Operation);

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
    lanes: Vec<((runtime::Id, bool), Arc<Lane>)>,
}

impl Node {
    fn lane(&self, key: (runtime::Id, bool)) -> Option<Arc<Lane>> {
        let entry = self.lanes.iter().find(|entry| entry.0 == key);
        entry.map(|entry| entry.1.clone())
    }

    fn close(self, cause: &Failure) {
        self.lanes
            .iter()
            .for_each(|(_, lane)| lane.close(cause.clone()));
    }
}

impl Router {
    pub fn new(dialer: Arc<Dialer>, home: Home, watchdog_timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            voters: Voters::new(dialer.clone(), home.clone()),
            watchdog_timeout,
            dialer,
            home,
            routes: RwLock::default(),
            doubtful: Mutex::default(),
        })
    }

    pub fn submit(self: &Arc<Self>, operation: Operation, caller: Caller) {
        match self.lane_for(operation.main_key()) {
            Ok(lane) => lane.submit(operation, caller),
            Err(failure) => drop(caller.send(Err(failure))),
        }
    }

    pub fn has_layout(&self) -> bool {
        self.routes.read().layout.primaries().len() > 0
    }

    pub fn server_of(&self, key: &[u8]) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        hasher.hash_one(self.routes.read().layout.primary_of(key))
    }

    pub fn lane_for(self: &Arc<Self>, key: &[u8]) -> Result<Arc<Lane>, Failure> {
        let runtime = self.home.nearest_runtime().ok_or_else(Failure::stopped)?;
        let routes = self.routes.read();
        let Some(address) = routes.layout.primary_of(key) else {
            drop(routes);
            return Err(self.dialer.surveys.excuse());
        };
        if let Some(lane) = routes
            .nodes
            .get(address)
            .and_then(|node| node.lane((runtime.id(), false)))
        {
            return Ok(lane);
        }
        drop(routes);
        // Looked up again, or a primary that was demoted meanwhile would come back, known to have no replica.
        let mut routes = self.routes.write();
        let address = routes.layout.primary_of(key).cloned();
        let address = address.ok_or_else(errors::demoted)?;
        self.lane_to(&mut routes, &address, &runtime, false)
    }

    /// One for each primary.
    pub fn all_lanes(self: &Arc<Self>) -> Result<Vec<Arc<Lane>>, Failure> {
        let runtime = self.home.nearest_runtime().ok_or_else(Failure::stopped)?;
        if !self.has_layout() {
            return Err(self.dialer.surveys.excuse());
        }
        let mut routes = self.routes.write();
        let primaries: HashSet<Address> = routes.layout.primaries().cloned().collect();
        let lane = |address| self.lane_to(&mut routes, address, &runtime, false);
        primaries.iter().map(lane).collect()
    }

    fn lane_to(
        self: &Arc<Self>,
        routes: &mut Routes,
        address: &Address,
        runtime: &Handle,
        asking: bool,
    ) -> Result<Arc<Lane>, Failure> {
        if routes.closed {
            return Err(Failure::stopped());
        }
        let node = routes.nodes.entry(address.clone()).or_insert_with(|| Node {
            primary: Arc::new(Primary::new(
                address.clone(),
                self.dialer.clone(),
                self.watchdog_timeout,
            )),
            lanes: Vec::new(),
        });
        let key = (runtime.id(), asking);
        Ok(node.lane(key).unwrap_or_else(|| {
            let lane = Lane::new(self, node.primary.clone(), runtime.clone(), asking);
            node.lanes.push((key, lane.clone()));
            lane
        }))
    }

    pub fn redirect(
        self: &Arc<Self>,
        batch: Batch,
        Redirection { to, asking }: &Redirection,
        runtime: &Handle,
    ) {
        self.dialer.surveys.prod();
        let lane = self.lane_to(&mut self.routes.write(), to, runtime, *asking);
        let lane = match lane {
            Ok(lane) => lane,
            Err(failure) => return batch.fail(failure),
        };
        for (mut operation, caller) in batch.into_calls() {
            operation.redirections += 1;
            if operation.redirections > MOST_REDIRECTIONS {
                let _ = caller.send(Err(Failure::transient(
                    "the cluster's nodes disagree on who has its slot",
                )));
            } else {
                lane.clone().submit(operation, caller);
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
        self.repeat_doubtful(layout);
        changed
    }

    /// Keeps a release that the replicas may lack, for the case that one of them takes over.
    pub fn repeat_after_failover(&self, doubt: Doubt) {
        let mut doubtful = self.doubtful.lock();
        if doubtful.len() == MOST_DOUBTFUL {
            doubtful.pop_front();
        }
        doubtful.push_back(doubt);
    }

    fn repeat_doubtful(self: &Arc<Self>, layout: &Layout) {
        let now = self.home.now();
        let mut doubtful = self.doubtful.lock();
        let (moved, unmoved): (VecDeque<_>, _) = (doubtful.drain(..))
            .filter(|(since, ..)| now < *since + LONGEST_DOUBT)
            .partition(|(_, sent_to, operation)| {
                let primary = layout.primary_of(operation.main_key());
                primary.is_some_and(|primary| *primary != sent_to.address)
            });
        *doubtful = unmoved;
        drop(doubtful);
        for doubt in moved {
            let (router, (caller, reply)) = (self.clone(), oneshot::channel());
            self.submit(doubt.2.clone(), caller);
            self.home.spawn(async move {
                if let Ok(Err(_)) = reply.await {
                    router.repeat_after_failover(doubt);
                }
            });
        }
    }

    /// Drops connections whose reply is overdue, and forgets the lanes of runtimes that have ended. One
    /// timer for all is cheaper than one for each request, and works while a caller's runtime is blocked.
    pub async fn patrol(self: Arc<Self>, period: Duration) {
        loop {
            tokio::time::sleep(period).await;
            for lane in self.lanes_in_use() {
                lane.enforce_deadlines();
            }
        }
    }

    fn lanes_in_use(&self) -> Vec<Arc<Lane>> {
        let Routes { layout, nodes, .. } = &mut *self.routes.write();
        nodes.retain(|address, node| {
            node.lanes
                .retain(|(_, lane)| Arc::strong_count(lane) > 1 || lane.is_connected());
            !node.lanes.is_empty() || layout.primaries().any(|primary| primary == address)
        });
        let lanes = nodes.values().flat_map(|node| &node.lanes);
        lanes.map(|(_, lane)| lane.clone()).collect()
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
