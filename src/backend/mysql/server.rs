//! The one server that a client uses at a time, and the move to another.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::profile::Profile;
use crate::failure::Failure;
use crate::runtime::{HostName, Recheck};

/// Shared by the connections to it.
pub(super) struct Server {
    pub address: IpAddr,
    pub profile: Profile,
    /// Why the client has left it.
    left: SetOnce<Failure>,
}

impl Server {
    pub fn is_left(&self) -> bool {
        self.left.initialized()
    }

    /// Runs `work` unless the client leaves this server first.
    pub async fn while_in_use<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            cause = self.left.wait() => Err(cause.clone()),
            value = work => Ok(value),
        }
    }
}

pub(super) struct CurrentServer {
    pub name: Arc<HostName>,
    recheck: Recheck,
    server: Mutex<Option<Arc<Server>>>,
    started_at: Mutex<Option<Instant>>,
}

impl CurrentServer {
    pub fn new(name: Arc<HostName>, recheck: Recheck) -> Self {
        Self {
            name,
            recheck,
            server: Mutex::default(),
            started_at: Mutex::default(),
        }
    }

    pub fn get(&self) -> Option<Arc<Server>> {
        self.server.lock().clone().filter(|it| !it.is_left())
    }

    /// The latest time at which any server that the client has reached can have started.
    pub fn started_at(&self) -> Option<Instant> {
        *self.started_at.lock()
    }

    /// Notes where a new connection has led. If that is another server, or one in another role, the older
    /// connections may lead to a demoted primary. They are given up, and the holds are checked.
    pub fn reached(&self, address: IpAddr, profile: Profile, started: Instant) -> Arc<Server> {
        let mut started_at = self.started_at.lock();
        *started_at = started_at.max(Some(started));
        if let Some(known) = self.get() {
            if known.address == address && known.profile == profile {
                return known;
            }
            let _ = (known.left).set(Failure::transient("the server or its role has changed"));
        }
        let server = Arc::new(Server {
            address,
            profile,
            left: SetOnce::new(),
        });
        if self.server.lock().replace(server.clone()).is_some() {
            self.recheck.request();
        }
        let (name, recheck, followed) = (self.name.clone(), self.recheck.clone(), server.clone());
        tokio::spawn(async move {
            if let Ok(cause) = followed.while_in_use(name.moved_from(address)).await {
                let _ = followed.left.set(cause);
                recheck.request();
            }
        });
        server
    }
}
