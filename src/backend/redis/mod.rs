//! Locks and synchronizers on Redis, stored as Redisson stores them.

/// The script of an object other than the ordinary lock, from these files of the folder `lua`.
macro_rules! script {
    ($($file:literal),+ $(,)?) => {
        std::sync::LazyLock::new(|| {
            crate::resp::Script::new(crate::resp::Protocol::Listed, &[
                include_str!("../../../lua/lock/common.lua"),
                include_str!("../../../lua/shared/start.lua"),
                $(include_str!(concat!("../../../lua/", $file, ".lua")),)+
                include_str!("../../../lua/shared/batch.lua"),
            ])
        })
    };
}

/// `Object::forget` for an object that wraps a session, and makes changes [once](requests).
macro_rules! forget_method {
    () => {
        fn forget(&self, id: HoldId) {
            self.0.requests.forget(id);
        }
    };
}

mod call;
mod counter;
mod data;
mod fair;
mod group;
mod latch;
mod lock;
mod permits;
mod rate_limiter;
mod read_write;
mod requests;
mod semaphore;
mod session;
mod status;

use std::sync::Arc;

use session::Session;

use super::data::Data;
use super::{Backend, HoldId, Kind, LockStatus, Reply, Support};
use crate::config::{RedisTarget, Timing};
use crate::finding::Finding;
use crate::resp::Redis;
use crate::runtime::{BackgroundRuntime, Recheck};

pub(super) struct RedisBackend {
    session: Arc<Session>,
}

impl RedisBackend {
    /// Connects at the first request.
    pub fn new(
        target: RedisTarget,
        client_id: &str,
        timing: &Timing,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        let session = Arc::new(Session {
            quarantine: target.settings.quarantine,
            redis: Redis::new(target, client_id, timing, background.clone(), recheck),
            client_id: client_id.to_owned(),
            requests: requests::Requests::new(timing.response_timeout),
            timing: *timing,
            background,
        });
        Self { session }
    }
}

impl Backend for RedisBackend {
    fn support(&self, kind: Kind) -> Support {
        let session = self.session.clone();
        Support::Own(match kind {
            Kind::Lock | Kind::NonReentrant => return Support::AsLock,
            Kind::Fair => Box::new(fair::FairLock::new(session)),
            Kind::Group => Box::new(group::GroupLock(session)),
            Kind::Write => Box::new(read_write::WriteLock(session)),
            Kind::Read => Box::new(read_write::ReadLock(session)),
            Kind::Semaphore => Box::new(semaphore::Semaphore(session)),
            Kind::Permits => Box::new(permits::Permits(session)),
            Kind::Latch => Box::new(latch::Latch(session)),
            Kind::RateLimiter => Box::new(rate_limiter::RateLimiter::new(session)),
        })
    }

    fn data(&self) -> Option<&dyn Data> {
        Some(&*self.session)
    }

    fn ping(&self) -> Reply<'_, ()> {
        Box::pin(self.session.redis.ping())
    }

    fn findings<'a>(&'a self, key: &'a str) -> Reply<'a, Vec<Finding>> {
        Box::pin(self.session.redis.findings(key))
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        Box::pin(status::describe(&self.session, key))
    }

    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>> {
        Box::pin(self.session.redis.hashes(prefix))
    }

    fn raise_token<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.raise(name, id, floor)
    }

    fn last_token<'a>(&'a self, name: &'a str) -> Reply<'a, u64> {
        Box::pin(status::last_token(&self.session, name))
    }

    fn identity(&self) -> Reply<'_, Option<String>> {
        Box::pin(self.session.redis.run_id())
    }

    fn server_of(&self, key: &str) -> u64 {
        self.session.redis.server_of(key)
    }

    fn started_at(&self) -> Option<tokio::time::Instant> {
        self.session.redis.started_at()
    }

    fn close(&self) {
        self.session.redis.close();
    }
}
