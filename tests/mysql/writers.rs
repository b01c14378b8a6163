//! A server that is one of several writers.

use std::path::Path;

use crate::support::process::Port;
use crate::support::*;

const GALERA_LIBRARIES: [&str; 4] = [
    "/usr/lib/galera/libgalera_smm.so",
    "/usr/lib64/galera/libgalera_smm.so",
    "/usr/lib64/galera-4/libgalera_smm.so",
    "/opt/homebrew/lib/galera/libgalera_smm.so",
];

/// The first node of a Galera cluster, whose peers would connect to `port`.
fn galera_node(port: &Port) -> MysqlServer {
    let library = GALERA_LIBRARIES.iter().find(|at| Path::new(at).exists());
    let library = library.expect("Galera is installed, as by `apt-get install galera-4`");
    let port = port.number();
    MysqlServer::start_with(&[
        "--wsrep-on=ON",
        "--binlog-format=ROW",
        "--wsrep-cluster-address=gcomm://",
        "--wsrep-node-address=127.0.0.1",
        &format!("--wsrep-provider={library}"),
        &format!(
            "--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{port};gcache.size=4M"
        ),
    ])
}

fn multi_primary_member() -> MysqlServer {
    MysqlServer::start_with(&[
        "--plugin-load-add=group_replication.so",
        "--group-replication-group-name=0b5c1f0e-7d3a-4c52-9e61-2f8a4d6b7c90",
        "--group-replication-single-primary-mode=OFF",
        "--group-replication-start-on-boot=OFF",
    ])
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_several_writers_is_refused_unless_all_clients_use_it() -> Outcome {
    let port = Port::reserve()?;
    let version: Vec<String> = Mysql::start().await.query("SELECT VERSION()").await;
    let server = if version[0].contains("MariaDB") {
        galera_node(&port)
    } else {
        multi_primary_member()
    };
    let message = assert_fails!(Client::connect(server.url()).await, Config);
    for part in ["several writers", "mysql_clients_use_one_node"] {
        assert!(message.contains(part), "{message}");
    }

    let by_url = Client::connect(format!("{}?clients_use_one_node=true", server.url())).await?;
    let config = Config::new(server.url()).mysql_clients_use_one_node(true);
    let guard = by_url.get_fenced_lock(NAME).acquire().await?;
    let next = waiter(&Client::with_config(config).await?.get_lock(NAME)).await;
    guard.unlock().await?;
    gets_in(next).await
}
