//! A client's backend, which reaches the store through the network and tells the checker what the store does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::World;
use super::network::Fate;
use crate::backend::{
    Abilities, Attempt, Backend, Claim, Command, Grant, HoldId, Kind, Listener, LockStatus, Object,
    Pass, Released, Renewal, Reply, Support, Watch,
};
use crate::config::Timing;
use crate::failure::Failure;

/// The records by which Redis applies a plain semaphore's request once. `memory://` has no need of them.
#[derive(Default)]
pub(super) struct Requests {
    attempts: BTreeSet<HoldId>,
    commands: BTreeMap<HoldId, Vec<i64>>,
}

#[derive(Clone)]
pub(super) struct Link {
    world: Arc<World>,
    client: usize,
    store: Arc<dyn Backend>,
    object: Arc<dyn Object>,
    kind: Kind,
}

/// One arrival of a request at the store.
struct Arrival<'a> {
    link: &'a Link,
    name: &'a str,
    /// Whether its sender has stopped waiting for it.
    is_late: bool,
}

fn at_once<T>(reply: Reply<'_, T>) -> Result<T, Failure> {
    reply.now_or_never().expect("memory:// never waits")
}

impl Link {
    pub fn to(store: &Arc<dyn Backend>, world: &Arc<World>, client: usize) -> Box<Self> {
        Box::new(Self {
            world: world.clone(),
            client,
            store: store.clone(),
            object: store.clone(),
            kind: Kind::Lock,
        })
    }

    fn send<T: Send + 'static>(
        &self,
        (verb, name, id): (&'static str, &str, HoldId),
        limit: Duration,
        apply: impl Fn(Arrival<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Reply<'static, T> {
        let (link, name) = (self.clone(), name.to_owned());
        Box::pin(async move {
            let (world, (answer, answered)) = (link.world.clone(), oneshot::channel());
            let fate = world.network.lock().fate(link.client);
            (world.checker.lock()).request(link.client, (verb, &name, id), "leaves");
            let mut unanswered = Some(answer);
            match fate {
                Fate::Refused => return Err(Failure::transient("connection refused")),
                Fate::Lost => {}
                Fate::Arrives {
                    delay,
                    reply_delay,
                    repeat,
                } => {
                    let reply = unanswered.take_if(|_| reply_delay.is_some());
                    let arrive = move |is_late| {
                        let (link, name) = (&link, &*name);
                        (link.world.checker.lock()).request(
                            link.client,
                            (verb, name, id),
                            "arrives",
                        );
                        apply(Arrival {
                            link,
                            name,
                            is_late,
                        })
                    };
                    tokio::spawn(async move {
                        sleep(delay).await;
                        let outcome = arrive(delay >= limit);
                        if let Some((reply, delay)) = reply.zip(reply_delay) {
                            sleep(delay).await;
                            let _ = reply.send(outcome);
                        }
                        if let Some(delay) = repeat {
                            sleep(delay).await;
                            let _ = arrive(true);
                        }
                    });
                }
            }
            let outcome = timeout(limit, answered).await.ok().and_then(Result::ok);
            world.checker.lock().check();
            outcome.unwrap_or_else(|| Err(Failure::timed_out(limit).with_unknown_outcome()))
        })
    }
}

impl Arrival<'_> {
    fn granted(&self, claim: &Claim, has_holder: bool) {
        let is_owed =
            has_holder && !self.is_late && claim.ttl == Timing::default().watchdog_timeout;
        let is_owed = is_owed && self.link.kind.has_holds();
        (self.link.world.checker.lock()).granted(self.link.client, self.name, claim, is_owed);
    }

    /// False if a semaphore's attempt has arrived before, or has been undone.
    fn is_first(&self, id: HoldId) -> bool {
        self.link.kind != Kind::Semaphore || self.link.world.requests.lock().attempts.insert(id)
    }
}

impl Object for Link {
    fn abilities(&self) -> Abilities {
        self.object.abilities()
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let (claim, sent) = (claim.clone(), Instant::now());
        let attempt = self.send(("take", name, claim.id), claim.timeout, move |at| {
            if !at.is_first(claim.id) {
                return Err(Failure::transient("the request is not new"));
            }
            let attempt = at_once(at.link.object.take(at.name, &claim))?;
            let Attempt::Granted(grant) = attempt else {
                return Ok(attempt);
            };
            at.granted(&claim, true);
            Ok(Attempt::Granted(Grant::expiring(
                sent,
                claim.ttl,
                grant.token,
            )))
        });
        Box::pin(attempt.inspect(|attempt| {
            if let Ok(Attempt::Busy(_)) = attempt {
                self.world.checker.lock().found_busy(self.client, name);
            }
        }))
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let limit = Timing::default().response_timeout;
        self.send(("release", name, id), limit, move |at| {
            at.is_first(id);
            at.link.world.checker.lock().released(id);
            at_once(at.link.object.release(at.name, id))
        })
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        let (renewal, sent) = (*renewal, Instant::now());
        self.send(("renew", name, renewal.id), renewal.timeout, move |at| {
            let grant = at_once(at.link.object.renew(at.name, &renewal))?;
            Ok(grant.map(|grant| {
                at.link.world.checker.lock().renewed(&renewal, at.is_late);
                Grant::expiring(sent, renewal.ttl, grant.token)
            }))
        })
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        let (from, wake, has_holder) = (pass.from, pass.wake, pass.has_holder);
        let (claim, sent) = (pass.to.clone(), Instant::now());
        self.send(("pass", name, from), claim.timeout, move |at| {
            let pass = Pass {
                from,
                to: &claim,
                wake,
                has_holder,
            };
            let grant = at_once(at.link.object.pass(at.name, pass))?;
            Ok(grant.map(|grant| {
                at.link.world.checker.lock().released(from);
                at.granted(&claim, has_holder);
                Grant::expiring(sent, claim.ttl, grant.token)
            }))
        })
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let limit = Timing::default().response_timeout;
        self.send(("command", name, id), limit, move |at| {
            if let Some(first) = at.link.world.requests.lock().commands.get(&id) {
                return Ok(first.clone());
            }
            let reply = at_once(at.link.object.command(at.name, command, id))?;
            (at.link.world.requests.lock().commands).insert(id, reply.clone());
            Ok(reply)
        })
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let subscription = Arc::new(Subscription {
            link: self.clone(),
            listener,
            watch: Mutex::default(),
        });
        // It takes time to reach the store, and misses the releases until then.
        let (name, pending) = (name.to_owned(), Arc::downgrade(&subscription));
        let delay = self.world.network.lock().wake_up_delay(self.client);
        tokio::spawn(async move {
            sleep(delay).await;
            if let Some(it) = pending.upgrade() {
                *it.watch.lock() = Some(it.link.object.watch(&name, pending));
            }
        });
        Box::new(subscription)
    }

    fn reserve(&self, name: &str, place: HoldId) -> Option<Watch> {
        self.object.reserve(name, place)
    }

    fn forget(&self, request: HoldId) {
        self.object.forget(request);
    }
}

impl Backend for Link {
    fn support(&self, kind: Kind) -> Support {
        match self.store.support(kind) {
            Support::Own(object) => Support::Own(Box::new(Self {
                object: object.into(),
                kind,
                ..self.clone()
            })),
            other => other,
        }
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.store.ping()
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        self.store.status(key)
    }

    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>> {
        self.store.keys(prefix)
    }

    fn close(&self) {}
}

struct Subscription {
    link: Link,
    listener: Weak<dyn Listener>,
    watch: Mutex<Option<Watch>>,
}

impl Listener for Subscription {
    fn wake(self: Arc<Self>) {
        let delay = (self.link.world.network.lock()).wake_up_delay(self.link.client);
        let listener = self.listener.clone();
        tokio::spawn(async move {
            sleep(delay).await;
            listener.upgrade().map(Listener::wake)
        });
    }

    fn revoke(self: Arc<Self>, _: HoldId) {
        unreachable!("the store tells a claim's holder, and not its watch");
    }
}
