//! A database of its own on a MariaDB or MySQL server as a fixture, and ways to see what it stores.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness::certificates::CertificateFiles;
use harness::proxy::Proxy;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Error, OptsBuilder};
use parking_lot::{Mutex, MutexGuard};

use super::fragile::{Fragile, proxy_for};
use super::{Fixture, MysqlServer, Networked};

/// The log is still written at each commit, so a killed server keeps its data. The short `wait_timeout`
/// shows up a client that relies on the server's.
const ARGUMENTS: [&str; 4] = [
    "--innodb-flush-log-at-trx-commit=2",
    "--sync-binlog=0",
    "--max-connections=1000",
    "--wait-timeout=2",
];

/// With `FERRISSON_MYSQL_TLS` set, the clients use TLS, except where a tap must read their requests.
static TLS: LazyLock<Option<CertificateFiles>> = LazyLock::new(|| {
    std::env::var_os("FERRISSON_MYSQL_TLS").map(|_| CertificateFiles::for_host("127.0.0.1"))
});

fn start_server(more: &[&str]) -> std::io::Result<MysqlServer> {
    let tls = Vec::from_iter(TLS.iter().flat_map(CertificateFiles::mysql_arguments));
    MysqlServer::try_start(
        &[
            &ARGUMENTS,
            more,
            &Vec::from_iter(tls.iter().map(String::as_str)),
        ]
        .concat(),
    )
}

fn with_tls(url: String) -> String {
    (TLS.iter()).fold(url, |url, files| {
        format!("{url}?ssl-ca={}", files.path("ca-cert"))
    })
}

/// On the server that the tests of one run share.
pub type Mysql = Database<false>;

/// On a server that no other test uses, and that this one may stop or reconfigure.
pub type MysqlAlone = Database<true>;

pub struct Database<const ALONE: bool> {
    pub(super) address: SocketAddr,
    database: String,
    own_server: Option<Mutex<MysqlServer>>,
    fragile: Fragile,
}

impl MysqlAlone {
    pub fn server(&self) -> MutexGuard<'_, MysqlServer> {
        self.own_server.as_ref().unwrap().lock()
    }
}

impl<const ALONE: bool> Database<ALONE> {
    async fn on(address: SocketAddr, own_server: Option<MysqlServer>) -> Self {
        let database = unique("test");
        let mut root = connect(address, None).await;
        let create = format!("CREATE DATABASE {database}");
        root.query_drop(create).await.unwrap();
        Self {
            address,
            database,
            own_server: own_server.map(Mutex::new),
            fragile: Fragile::default(),
        }
    }

    /// A new connection as `root`.
    pub async fn admin(&self) -> Conn {
        connect(self.address, Some(&self.database)).await
    }

    /// Runs statements on a connection of their own, and gives the rows of the first.
    pub async fn query<T: FromRow + Send + 'static>(&self, text: &str) -> Vec<T> {
        let rows = self.admin().await.query(text).await;
        rows.unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    pub async fn run(&self, text: &str) {
        let outcome = self.admin().await.query_drop(text).await;
        outcome.unwrap_or_else(|error| panic!("{text}: {error}"));
    }

    /// Makes a user who has these privileges on the database, and gives the URL that logs in as that user.
    pub async fn user(&self, privileges: &str, limits: &str) -> String {
        let (user, database) = (unique("user"), &self.database);
        self.run(&format!(
            "CREATE USER {user} IDENTIFIED BY 'secret' {limits}; \
             GRANT {privileges} ON {database}.* TO {user}"
        ))
        .await;
        with_tls(format!("mysql://{user}:secret@{}/{database}", self.address))
    }

    /// The rows of open transactions in the table of gates.
    pub async fn gates(&self) -> Vec<String> {
        self.uncommitted("SELECT gate FROM ferrisson_gates").await
    }

    async fn uncommitted(&self, select: &str) -> Vec<String> {
        let mut admin = self.admin().await;
        let dirty = "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED";
        admin.query_drop(dirty).await.unwrap();
        match admin.query(select).await {
            // No client has made the tables.
            Err(Error::Server(error)) if error.code == 1146 => Vec::new(),
            rows => rows.unwrap(),
        }
    }

    /// The ids of the connections that are blocked at a gate.
    pub async fn blocked(&self) -> Vec<u64> {
        self.connections("info LIKE '%FOR UPDATE'").await
    }

    /// The ids of other connections to the database that meet a condition.
    pub async fn connections(&self, condition: &str) -> Vec<u64> {
        self.query(&format!(
            "SELECT id FROM information_schema.processlist \
             WHERE db = DATABASE() AND id <> CONNECTION_ID() AND {condition}"
        ))
        .await
    }

    pub(super) fn url_at(&self, address: SocketAddr) -> Vec<String> {
        vec![format!("mysql://root@{address}/{}", self.database)]
    }
}

fn unique(kind: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{kind}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

async fn connect(address: SocketAddr, database: Option<&str>) -> Conn {
    let options = OptsBuilder::default()
        .ip_or_hostname(address.ip().to_string())
        .tcp_port(address.port())
        .user(Some("root"))
        .db_name(database)
        .init(vec!["SET SESSION wait_timeout = 600, autocommit = 1"])
        .prefer_socket(false);
    Conn::new(options).await.expect("the server lets root in")
}

impl<const ALONE: bool> Fixture for Database<ALONE> {
    async fn start() -> Self {
        static SHARED: LazyLock<Result<SocketAddr, String>> = LazyLock::new(|| {
            let server = start_server(&[]).map_err(|error| error.to_string());
            server.map(MysqlServer::leave_running)
        });
        if ALONE {
            let server =
                start_server(&["--log-bin=binlog"]).unwrap_or_else(|error| panic!("{error}"));
            return Self::on(server.address(), Some(server)).await;
        }
        let address = SHARED.as_ref().unwrap_or_else(|error| panic!("{error}"));
        Self::on(*address, None).await
    }

    fn stop(&self) {
        if let Some(server) = &self.own_server {
            server.lock().kill();
        }
    }

    fn urls(&self) -> Vec<String> {
        self.url_at(self.address)
            .into_iter()
            .map(with_tls)
            .collect()
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        let mut admin = self.admin().await;
        let delete = "DELETE FROM ferrisson_locks WHERE name = ?";
        admin.exec_drop(delete, (name,)).await.unwrap();
        assert_eq!(admin.affected_rows(), 1, "{name} was not held");
    }

    /// An expired record is not one, since it may have to wait for a later client's sweep.
    async fn leftovers(&self) -> Vec<String> {
        let mut left = self
            .uncommitted(
                "SELECT CONCAT('record ', name) FROM ferrisson_locks WHERE expires_at > UTC_TIMESTAMP(6) \
                 UNION ALL SELECT CONCAT('gate ', gate) FROM ferrisson_gates",
            )
            .await;
        let blocked = self.blocked().await;
        left.extend(blocked.iter().map(|id| format!("waiting connection {id}")));
        left
    }
}

impl<const ALONE: bool> Networked for Database<ALONE> {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}
