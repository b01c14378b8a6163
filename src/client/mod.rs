//! The entry point.

mod data;
mod diagnose;
mod election;
mod redlock;

pub use election::{LeaderElection, Leadership};
pub use redlock::RedLock;

use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use crate::backend::{self, Kind, LockStatus, MemoryControl};
use crate::config::Config;
use crate::data::codec::Codec;
use crate::data::{Argument, DataClient, digest};
use crate::engine::{Context, EngineHandle, Site};
use crate::error::{Error, Result};
use crate::lock::{RLock, RReadWriteLock};
use crate::runtime::Recheck;
use crate::sync::{RCountDownLatch, RPermitExpirableSemaphore, RRateLimiter, RSemaphore};

/// A connection to a backend, and the source of its locks.
///
/// No `get_*` waits, and only [`get_group_lock`](Self::get_group_lock) can fail. An object that the backend lacks is [`Error::Unsupported`] at its first call.
///
/// Make one for the whole process, and clone it: clones are cheap and share everything. It stops at
/// [`shutdown`](Self::shutdown), or when its last clone, lock and guard are dropped. That last drop blocks until the
/// releases of dropped guards are out, for one [response timeout](Config::response_timeout) at most. A client in a
/// `static` is never dropped, and needs `shutdown`.
#[derive(Clone)]
pub struct Client {
    engine: EngineHandle,
    data: Arc<DataClient>,
    about: Arc<About>,
}

struct About {
    id: String,
    memory: Option<MemoryControl>,
}

impl Client {
    /// Connects with default settings. [`Config::new`] lists the URLs.
    ///
    /// # Errors
    ///
    /// As for [`with_config`](Self::with_config).
    pub async fn connect(url: impl AsRef<str>) -> Result<Self> {
        Self::with_config(Config::new(url)).await
    }

    /// Connects, in one attempt. Connections that break later are made anew. See also [`Config::lazy_initialization`].
    ///
    /// # Errors
    ///
    /// [`Error::Config`] for a bad URL, setting or password, [`Error::Unsupported`] for a backend that
    /// this build lacks, and [`Error::Unavailable`] if the server does not answer.
    pub async fn with_config(config: Config) -> Result<Self> {
        let (target, timing) = (config.target()?, config.timing()?);
        let id = Uuid::new_v4().to_string();
        let (url, store) = (target.to_string(), target.store(&id));
        let background = backend::background_for([&target])?;
        let recheck = Recheck::new();
        let (backend, memory) = backend::open(target, &id, &timing, &background, &recheck);
        let site = Site { url, store };
        let context = Context::new(backend, site, timing, config.names, background, recheck);
        let client = Self::new(EngineHandle::start(context), id, memory);
        if !config.is_lazy {
            client.ping().await?;
        }
        Ok(client)
    }

    pub(crate) fn new(engine: EngineHandle, id: String, memory: Option<MemoryControl>) -> Self {
        let data = DataClient::new(engine.clone(), id.clone());
        let about = Arc::new(About { id, memory });
        Self {
            engine,
            data,
            about,
        }
    }

    /// The reentrant lock of this name, which is Redisson's `getLock(name)`.
    ///
    /// A name is any text of 1 to 2,048 bytes. A bad one fails at the lock's first call.
    pub fn get_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::new(&self.engine, Kind::Lock, name.as_ref())
    }

    /// The same lock as [`get_lock`](Self::get_lock), but each hold gets a
    /// [token](crate::LockGuard::token) that is greater than all before it. This is Redisson's
    /// `getFencedLock(name)`. The counter is stored for good. On Redis, tokens follow the server's
    /// clock in microseconds, so they need 64 bits.
    pub fn get_fenced_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::fenced(&self.engine, name.as_ref())
    }

    /// `getFairLock(name)`: a reentrant lock that serves its waiters in the order of their arrival, in all
    /// processes. On Redis, `memory://` and ZooKeeper.
    pub fn get_fair_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::new(&self.engine, Kind::Fair, name.as_ref())
    }

    /// `getNonReentrantLock(name)`: a lock whose holder gets [`Error::WouldDeadlock`] if it asks again. On
    /// Redis, `memory://`, MySQL and ZooKeeper.
    pub fn get_non_reentrant_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::new(&self.engine, Kind::NonReentrant, name.as_ref())
    }

    /// `getNonReentrantFairLock(name)`: the [fair lock](Self::get_fair_lock) of this name, whose holder gets
    /// [`Error::WouldDeadlock`] if it asks again.
    pub fn get_non_reentrant_fair_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::non_reentrant_fair(&self.engine, name.as_ref())
    }

    /// `getSpinLock(name)`: the [ordinary lock](Self::get_lock) of this name, whose waiters also ask every 100 ms.
    /// Use it beside Java's spin lock, which sends no wake-ups.
    pub fn get_spin_lock(&self, name: impl AsRef<str>) -> RLock {
        RLock::spinning(&self.engine, name.as_ref())
    }

    /// `getReadWriteLock(name)`. On Redis, `memory://` and ZooKeeper.
    pub fn get_read_write_lock(&self, name: impl AsRef<str>) -> RReadWriteLock {
        RReadWriteLock::new(&self.engine, name.as_ref())
    }

    /// `getMultiLock(locks...)`: a lock that takes all of `locks` or none. They may be of any kind, client
    /// and backend, and their order does not matter.
    ///
    /// It is lost when any member is, and [locked](RLock::is_locked) while any member is. Its `unlock` and
    /// `force_unlock` act on every member, whatever becomes of the others. A lock that is listed twice counts
    /// once, also through two clients of the same URL. With no member, every call is
    /// [`Error::InvalidArgument`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
    /// # let client = ferrisson::Client::connect("memory://").await?;
    /// let accounts = ["account:7", "account:3"].map(|name| client.get_lock(name));
    /// client.get_multi_lock(accounts).with_lock(async { /* Move the money. */ }).await?;
    /// # Ok(()) }
    /// ```
    pub fn get_multi_lock(&self, locks: impl IntoIterator<Item = RLock>) -> RLock {
        RLock::all_of(locks)
    }

    /// `getMultiLock(group, values)`: a [multi-lock](Self::get_multi_lock) on some values of a group. It excludes
    /// those who want any of the same values. On Redis and `memory://`.
    ///
    /// To exclude Java too, `codec` must give the same bytes as the codec of Java's `Config`, which is
    /// [Kryo](crate::codec::KryoCodec) by default.
    ///
    /// ```
    /// # use ferrisson::codec::KryoCodec;
    /// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
    /// # let client = ferrisson::Client::connect("memory://").await?;
    /// let seats = client.get_group_lock("flight:7", KryoCodec::<String>::new(), ["12A", "12B"])?;
    /// seats.with_lock(async { /* Book both. */ }).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] for a bad name, no values, or a value that cannot be encoded.
    pub fn get_group_lock<C: Codec>(
        &self,
        group: impl AsRef<str>,
        codec: C,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<RLock> {
        let group = group.as_ref();
        let digests = (values.into_iter()).map(|it| codec.encode(it.value()).map(|it| digest(&it)));
        let digests = digests.collect::<Result<Vec<_>, _>>().map_err(|cause| {
            let problem = format!("a value cannot be encoded: {cause}");
            Error::invalid(format_args!("group lock {group:?}"), problem)
        })?;
        RLock::group(&self.engine, group, &digests)
    }

    /// `getSemaphore(name)`. On Redis and `memory://`.
    pub fn get_semaphore(&self, name: impl AsRef<str>) -> RSemaphore {
        RSemaphore::new(&self.engine, name.as_ref())
    }

    /// `getPermitExpirableSemaphore(name)`. On Redis, `memory://` and ZooKeeper.
    pub fn get_permit_expirable_semaphore(
        &self,
        name: impl AsRef<str>,
    ) -> RPermitExpirableSemaphore {
        RPermitExpirableSemaphore::new(&self.engine, name.as_ref())
    }

    /// `getCountDownLatch(name)`. On Redis and `memory://`.
    pub fn get_count_down_latch(&self, name: impl AsRef<str>) -> RCountDownLatch {
        RCountDownLatch::new(&self.engine, name.as_ref())
    }

    /// `getRateLimiter(name)`. On Redis and `memory://`.
    pub fn get_rate_limiter(&self, name: impl AsRef<str>) -> RRateLimiter {
        RRateLimiter::new(&self.engine, name.as_ref())
    }

    /// The random UUID under which this client holds its locks.
    pub fn id(&self) -> &str {
        &self.about.id
    }

    /// The URL of its backend, without the login.
    pub fn url(&self) -> &str {
        &self.engine.site.url
    }

    /// Makes one round trip to the backend.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`], [`Error::Config`] or [`Error::Closed`].
    pub async fn ping(&self) -> Result<()> {
        if self.engine.is_closing() {
            return Err(Error::closed(&self.engine.site.url));
        }
        let reply = self.engine.backend.ping().await;
        reply.map_err(|failure| failure.to_error(&self.engine.site.url))
    }

    /// The names of the locks that this client holds now, sorted. It does no I/O.
    pub fn held_locks(&self) -> Vec<String> {
        self.engine.held_locks()
    }

    /// Who holds the lock of this name, for how long, and how many wait: for a lock of any kind, Java's too.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the name is in use for other data, or else as for [`RLock::is_locked`].
    pub async fn lock_status(&self, name: impl AsRef<str>) -> Result<LockStatus> {
        self.engine.lock_status(name.as_ref()).await
    }

    /// The locks that anyone holds and whose [keys](RLock::key) match `pattern`, sorted by key.
    ///
    /// In the pattern `*` is any text, `?` any character, `[a-z]` and `[!a-z]` one of a set or none of it, and
    /// `\` makes the next character plain. It scans all keys on Redis and walks the tree on ZooKeeper, so it is
    /// for operators, and no snapshot.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] for a malformed pattern, or else as for [`ping`](Self::ping).
    pub async fn list_locks(&self, pattern: impl AsRef<str>) -> Result<Vec<LockStatus>> {
        self.engine.list_locks(pattern.as_ref()).await
    }

    /// The faults that a test can cause, if the backend is `memory://`.
    pub fn memory(&self) -> Option<MemoryControl> {
        self.about.memory.clone()
    }

    /// Stops the client, and all its clones.
    ///
    /// Waiters and new calls fail with [`Error::Closed`]. Holders have
    /// [`shutdown_grace`](Config::shutdown_grace) to unlock, and pending releases then get one
    /// [`response_timeout`](Config::response_timeout). A lock that is still held is reported lost and
    /// left to expire, since its work may still be running.
    ///
    /// # Cancel safety
    ///
    /// Once polled, it runs to its end. It may be called again.
    pub async fn shutdown(&self) {
        self.data.shutdown().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("id", &self.about.id)
            .field("url", &self.engine.site.url)
            .field("names", &self.engine.names_in_use())
            .finish_non_exhaustive()
    }
}
