//! A chroot on the one ZooKeeper server of a test run as a fixture, and ways to see what it stores.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness::process::Process;
use harness::proxy::Proxy;
use harness::zookeeper_server::ZooKeeperServer;
use zookeeper_client::{Client, Error};

use super::fragile::{Fragile, proxy_for};
use super::{Fixture, LONG, Networked};

static SERVER: LazyLock<(ZooKeeperServer, Process)> = LazyLock::new(|| {
    let server = ZooKeeperServer::start();
    let undertaker = server.undertaker().unwrap();
    (server, undertaker)
});

pub struct ZooKeeper {
    pub root: String,
    /// Has no chroot.
    pub admin: Client,
    fragile: Fragile,
}

impl ZooKeeper {
    pub fn server(&self) -> &'static ZooKeeperServer {
        &SERVER.0
    }

    pub fn url_at(&self, address: SocketAddr) -> String {
        format!("zookeeper://{address}{}", self.root)
    }

    /// For a path, or a name that needs no escaping.
    pub fn path_of(&self, name: &str) -> String {
        if name.starts_with('/') {
            format!("{}{name}", self.root)
        } else {
            format!("{}/ferrisson-names/{name}", self.root)
        }
    }

    /// The paths of a lock's contenders, the holder first.
    pub async fn queue(&self, name: &str) -> Vec<String> {
        let mut nodes = self.children(&self.path_of(name)).await;
        nodes.sort_by_key(|node| node.rsplit(['-', '_']).next().map(str::to_owned));
        nodes
    }

    /// Each watched znode of this test, once for each session that watches it.
    pub fn watches(&self) -> Vec<String> {
        let (mut watches, root) = (self.server().watches(), format!("{}/", self.root));
        watches.retain(|path| path.starts_with(&root));
        watches.sort();
        watches
    }

    async fn children(&self, path: &str) -> Vec<String> {
        let children = match self.admin.list_children(path).await {
            Err(Error::NoNode) => Vec::new(),
            children => children.unwrap(),
        };
        let paths = children.iter().map(|child| format!("{path}/{child}"));
        paths.collect()
    }
}

impl Fixture for ZooKeeper {
    const STORES_EXPIRY: bool = false;

    async fn start() -> Self {
        static TESTS: AtomicUsize = AtomicUsize::new(0);
        let connector = Client::connector().with_session_timeout(LONG);
        let admin = connector.connect(&SERVER.0.address().to_string()).await;
        Self {
            root: format!("/test-{}", TESTS.fetch_add(1, Ordering::Relaxed)),
            admin: admin.unwrap(),
            fragile: Fragile::default(),
        }
    }

    fn stop(&self) {}

    fn urls(&self) -> Vec<String> {
        vec![self.url_at(self.server().address())]
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        // A non-reentrant lock is held by a lease.
        let mut queue = self.queue(&format!("{name}/leases")).await;
        queue.append(&mut self.queue(name).await);
        let holder = queue.first().expect("the lock is held");
        self.admin.delete(holder, None).await.unwrap();
    }

    /// Parents count too, down to the chroot. Of the znodes it follows one branch.
    async fn leftovers(&self) -> Vec<String> {
        let mut left = Vec::new();
        let mut next = Some(self.root.clone());
        while let Some(path) = next {
            next = self.children(&path).await.pop();
            if self.admin.check_stat(&path).await.unwrap().is_some() {
                left.insert(0, format!("znode {path}"));
            }
        }
        let watches = self.watches().into_iter();
        left.extend(watches.map(|path| format!("watch on {path}")));
        left
    }
}

impl Networked for ZooKeeper {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}
