//! Following a host name that comes to lead to another server, as after a managed service's failover.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{BackgroundRuntime, Recheck};
use crate::config::Address;
use crate::failure::Failure;

const LOOKUP_PERIOD: Duration = Duration::from_secs(1);
/// A resolver may give only some of a name's addresses each time. So one counts as gone only when this many
/// answers in a row have lacked it.
const LOOKUPS_TO_CONFIRM: usize = 5;
const CONFIRMATION_PAUSE: Duration = Duration::from_millis(50);

/// A server's host name, which is looked up again and again while a connection waits in [`Self::moved_from`].
pub(crate) struct HostName {
    address: Address,
    /// Each connection's address, with a sender that is dropped when the name no longer leads there.
    in_use: watch::Sender<Vec<(IpAddr, watch::Sender<()>)>>,
    timeout: Duration,
    /// Requested at a move, since a connection's own runtime may be blocked.
    recheck: Recheck,
}

impl HostName {
    /// `timeout` limits one lookup.
    pub fn follow(
        address: Address,
        timeout: Duration,
        background: &BackgroundRuntime,
        recheck: Recheck,
    ) -> Arc<Self> {
        let name = Arc::new(Self {
            address,
            in_use: watch::Sender::default(),
            timeout,
            recheck,
        });
        if name.address.host.parse::<IpAddr>().is_err() {
            background.spawn(name.clone().look_up_while_in_use());
        }
        name
    }

    /// The addresses to try, in order. There is at least one.
    pub async fn resolve(&self) -> Result<Vec<SocketAddr>, Failure> {
        let Address { host, port } = &self.address;
        let failure = |cause: String| Failure::transient(format!("looking up {host}: {cause}"));
        let addresses: Vec<SocketAddr> = timeout(self.timeout, lookup_host((&**host, *port)))
            .await
            .map_err(|_| failure(format!("no answer within {:?}", self.timeout)))?
            .map_err(|error| failure(error.to_string()))?
            .collect();
        if addresses.is_empty() {
            return Err(failure("it has no address".to_owned()));
        }
        Ok(addresses)
    }

    /// Returns once the name leads elsewhere. A lookup that fails changes nothing.
    pub async fn moved_from(&self, used: IpAddr) -> Failure {
        let (sender, mut listed) = watch::channel(());
        self.in_use.send_modify(|in_use| {
            in_use.retain(|(_, sender)| !sender.is_closed());
            in_use.push((used, sender));
        });
        let _ = listed.changed().await;
        Failure::transient(format!("{} no longer leads to {used}", self.address.host))
    }

    async fn look_up_while_in_use(self: Arc<Self>) {
        let mut changes = self.in_use.subscribe();
        loop {
            let _ = changes.wait_for(|in_use| !in_use.is_empty()).await;
            sleep(LOOKUP_PERIOD).await;
            let gone = self.addresses_that_are_gone().await;
            self.in_use.send_modify(|in_use| {
                in_use.retain(|(used, sender)| !sender.is_closed() && !gone.contains(used));
            });
            if !gone.is_empty() {
                self.recheck.request();
            }
        }
    }

    async fn addresses_that_are_gone(&self) -> Vec<IpAddr> {
        let mut missing: Vec<IpAddr> = self.in_use.borrow().iter().map(|it| it.0).collect();
        for _ in 0..LOOKUPS_TO_CONFIRM {
            let Ok(answers) = self.resolve().await else {
                return Vec::new();
            };
            missing.retain(|used| answers.iter().all(|answer| answer.ip() != *used));
            if missing.is_empty() {
                break;
            }
            sleep(CONFIRMATION_PAUSE).await;
        }
        missing
    }
}
