//! What a store must do to carry a lock.
//!
//! A backend makes single attempts and never repeats a request. Waiting, retrying, re-entry and
//! renewal are the business of [`crate::engine`]. Every request ends within a bounded time, and running
//! one twice must be harmless.

mod command;
pub(crate) mod data;
mod group_value;
mod hold;
mod kind;
mod memory;
#[cfg(feature = "mysql")]
mod mysql;
mod open;
mod permit_id;
mod quorum;
mod redis;
mod status;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::future::ready;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use command::RateType;
pub(crate) use command::{Command, Expiry, Rate, When};
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
pub(crate) use group_value::GroupValue;
pub(crate) use hold::{Attempt, Claim, Grant, HoldId, Pass, Released, Renewal};
pub(crate) use kind::Kind;
pub use memory::MemoryControl;
pub(crate) use open::{background_for, open};
pub(crate) use permit_id::PermitId;
pub(crate) use quorum::{MemberSetup, Quorum};
pub use status::{LockHolder, LockKind, LockStatus};

use crate::failure::{Failure, FailureKind};
use crate::finding::Finding;

pub(crate) type Reply<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// Lasts until it is dropped.
pub(crate) type Watch = Box<dyn Send>;

/// One client's connection to a store. As an [`Object`] it is the ordinary lock.
pub(crate) trait Backend: Object {
    /// How it carries another kind of object. It does no I/O.
    fn support(&self, _kind: Kind) -> Support {
        Support::None
    }

    fn data(&self) -> Option<&dyn data::Data> {
        None
    }

    fn ping(&self) -> Reply<'_, ()>;

    /// What the servers' settings mean for locks. `key` is one that the client may use, and that nobody does.
    fn findings<'a>(&'a self, _key: &'a str) -> Reply<'a, Vec<Finding>> {
        Box::pin(ready(Ok(Vec::new())))
    }

    /// Describes the lock at this key, of whatever kind it is.
    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus>;

    /// The keys of the held locks that begin with `prefix`, among any others and with repeats. It may take
    /// many requests.
    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>>;

    /// Raises the fencing counter to `floor`, for [`Fencing::Shared`]. False if the hold is gone.
    fn raise_token<'a>(&'a self, _name: &'a str, _id: HoldId, _floor: u64) -> Reply<'a, bool> {
        unsupported("raising a fencing counter")
    }

    /// The fencing counter, which is 0 before the first token.
    fn last_token<'a>(&'a self, _name: &'a str) -> Reply<'a, u64> {
        unsupported("reading a fencing counter")
    }

    /// Something that tells this server from all others, under whatever name it is reached.
    fn identity(&self) -> Reply<'_, Option<String>> {
        Box::pin(ready(Ok(None)))
    }

    /// The latest time at which its server may have started, if a start can cost it holds. It does no I/O, and is
    /// up to date for every reply that has arrived.
    fn started_at(&self) -> Option<tokio::time::Instant> {
        None
    }

    /// A number that keys share if one server's delay holds up all of them. It does no I/O.
    fn server_of(&self, _key: &str) -> u64 {
        0
    }

    /// Waits for the clean-up that the backend does after it has answered a request.
    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Drops all connections. Requests under way and later ones fail.
    fn close(&self);
}

pub(crate) enum Support {
    None,
    /// It is stored as the ordinary lock is.
    AsLock,
    Own(Box<dyn Object>),
}

/// The requests about one [`Kind`] of object. Each is something that can be taken, or waited for.
pub(crate) trait Object: Send + Sync {
    fn abilities(&self) -> Abilities {
        Abilities::LEAST
    }

    /// Takes it if it is free.
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt>;

    /// Ends a hold, or undoes an attempt, and wakes the waiters. `None` if it is gone.
    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>>;

    /// Wakes `listener` once releases are certain to be heard, at each release, and whenever one may
    /// have been missed. It is never woken from inside this call or the drop of a watch.
    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch;

    /// Confirms a hold and makes it last at least its new term. `None` if it is gone.
    fn renew<'a>(&'a self, _name: &'a str, _renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        unsupported("a renewal")
    }

    /// Replaces a hold by another, with no gap in which the lock is free. `None` if it is gone.
    fn pass<'a>(&'a self, _name: &'a str, _pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        unsupported("a hand-over")
    }

    /// Ends a hold and makes an attempt for a waiter, in one request. `None` if the hold is gone. Only a lock with a
    /// queue on the server can be busy then.
    fn hand_over<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Attempt>> {
        Box::pin((self.pass(name, pass)).map_ok(|grant| grant.map(Attempt::Granted)))
    }

    /// Ends whatever hold there is and wakes the waiters. False if there was none.
    fn force_unlock<'a>(&'a self, _name: &'a str) -> Reply<'a, bool> {
        unsupported("a forced unlock")
    }

    /// The time that the lock has left: `None` if it is free, `Duration::MAX` if it never expires.
    fn inspect<'a>(&'a self, _name: &'a str) -> Reply<'a, Option<Duration>> {
        unsupported("a look at the holder")
    }

    /// For [`Queue::Reserved`]: gives a waiter its entry, which stays until the result is dropped or a claim
    /// that names it is granted. Calls come in the waiters' order.
    fn reserve(&self, _name: &str, _place: HoldId) -> Option<Watch> {
        None
    }

    /// For [`Queue::Listed`]: keeps the entry of a waiter that has to wait, and is its [watch](Self::watch).
    /// It makes the entry if it `is_new`. `None` if only the waiter that asks needs one.
    fn attend(
        &self,
        _name: &str,
        _place: HoldId,
        _is_new: bool,
        _listener: Weak<dyn Listener>,
    ) -> Option<Watch> {
        None
    }

    /// Runs a command that concerns no hold. One that is repeated under the same `request` within
    /// [`Timing::request_life`](crate::config::Timing::request_life) changes nothing and gives the first reply.
    fn command<'a>(
        &'a self,
        _name: &'a str,
        _command: Command,
        _request: HoldId,
    ) -> Reply<'a, Vec<i64>> {
        unsupported("this command")
    }

    /// Frees all of some different permits or none, and answers whether it did. It is repeated as a command is.
    fn give_back_all<'a>(
        &'a self,
        _name: &'a str,
        _permits: Arc<[PermitId]>,
        _request: HoldId,
    ) -> Reply<'a, Vec<i64>> {
        unsupported("releasing several permits in one step")
    }

    /// Says that a command will not be repeated, or that a plain semaphore's attempt will not be undone.
    fn forget(&self, _request: HoldId) {}
}

/// Reads the milliseconds that something has left. A negative number means that it never expires.
pub(crate) fn time_left(millis: i64) -> Duration {
    u64::try_from(millis).map_or(Duration::MAX, Duration::from_millis)
}

/// A watch that runs `end` when it is dropped.
fn on_drop(end: impl FnMut() + Send + 'static) -> Watch {
    struct OnDrop<F: FnMut()>(F);
    impl<F: FnMut()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    Box::new(OnDrop(end))
}

fn unsupported<T: Send + 'static>(what: &str) -> Reply<'static, T> {
    let problem = format!("{what} is not supported by this backend");
    Box::pin(ready(Err(Failure::new(FailureKind::Unsupported, problem))))
}

#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    /// Whether a release may pass the lock straight to a local waiter.
    pub hands_over: bool,
    /// Whether requests that are made on one runtime usually run in that order.
    pub keeps_order: bool,
    pub fencing: Fencing,
    /// The restart quarantine, which no hold may outlast.
    pub longest_ttl: Option<Duration>,
    pub queue: Queue,
}

impl Abilities {
    pub const LEAST: Self = Self {
        hands_over: false,
        keeps_order: false,
        fencing: Fencing::None,
        longest_ttl: None,
        queue: Queue::Local,
    };
}

/// What the server knows of those who wait.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Queue {
    /// Nothing that needs to be removed.
    Local,
    /// The backend keeps an entry for each, from [`Object::reserve`].
    Reserved,
    /// A refused claim leaves an entry, as does [`Object::attend`]. A grant removes it, or else a release
    /// of the claim's place.
    Listed,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Fencing {
    None,
    /// Its tokens rise, but cannot be brought in step with another server's.
    Own,
    /// They can, by [`Backend::raise_token`], which a quorum needs.
    Shared,
}

/// The client's side of one name.
pub(crate) trait Listener: Send + Sync {
    /// The lock may be free.
    fn wake(self: Arc<Self>);

    /// This hold is gone. A backend that cannot tell leaves that to the next renewal.
    fn revoke(self: Arc<Self>, id: HoldId);
}
