//! Where a URL leads.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};

use super::replica::Replica;
use super::{assert_wakes, assert_works};
use crate::support::*;

async fn an_ipv6_address_goes_in_brackets(_: Env<Redis>) -> Outcome {
    let server = RedisServer::start_with(&["--bind", "127.0.0.1", "::1"]);
    let port = server.address().port();
    assert_works(Config::new(format!("redis://[::1]:{port}"))).await?;

    let monitor = format!("sentinel monitor {SERVICE} ::1 {port} 1\n");
    let sentinel = RedisServer::start_sentinel(&monitor);
    let url = format!("redis-sentinel://{}/{SERVICE}", sentinel.address());
    assert_works(Config::new(url)).await
}

async fn a_cluster_may_announce_an_ipv6_address_or_none(_: Env<Redis>) -> Outcome {
    let node = RedisServer::start_with(&["--cluster-enabled", "yes", "--bind", "127.0.0.1", "::1"]);
    node.add_slots(0..16384);
    let config = Config::new(format!("redis-cluster://[::1]:{}", node.address().port()));
    eventually!(node.says(&["CLUSTER", "INFO"], "cluster_state:ok"));
    // A node that has met no other does not know its own address.
    assert_works(config.clone()).await?;
    node.insist::<()>(&["CONFIG", "SET", "cluster-announce-ip", "::1"]);
    assert_works(config.clone()).await?;
    needs!(UnknownEndpoints);
    node.insist::<()>(&[
        "CONFIG",
        "SET",
        "cluster-preferred-endpoint-type",
        "unknown-endpoint",
    ]);
    assert_works(config).await
}

/// Stands in for a DNS name: only new connections follow a change of `target`.
async fn endpoint(target: Arc<Mutex<SocketAddr>>) -> Outcome<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("redis://localhost:{}", listener.local_addr()?.port());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let server = TcpStream::connect(*target.lock());
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server.await?).await });
        }
    });
    Ok(url)
}

async fn a_demoted_primary_is_left_for_where_its_name_now_leads(env: Env<Redis>) -> Outcome {
    let new = Replica::of(&env).await.server;
    let port = env.server().address().port().to_string();
    new.insist::<()>(&["REPLICAOF", "127.0.0.1", &port]);
    eventually!(env.server().feeds(&new));
    let target = Arc::new(Mutex::new(env.server().address()));
    let url = [endpoint(target.clone()).await?];
    let (renewing, holding) = (
        env.client_at(&url, brisk).await,
        env.client_at(&url, usual).await,
    );
    let renewed = renewing.get_lock("renewed").acquire().await?;
    let guard = holding.get_lock(NAME).acquire().await?;
    let next = waiter(&env.client_at(&url, usual).await.get_lock(NAME)).await;

    new.insist::<()>(&["REPLICAOF", "NO", "ONE"]);
    *target.lock() = new.address();
    env.run(&["REPLICAOF", "127.0.0.1", &new.address().port().to_string()]);
    outlast(WATCHDOG).await;
    renewed.unlock().await?;
    guard.unlock().await?;
    gets_in(next).await?;
    env.assert_clean().await;
    Ok(())
}

async fn wake_ups_leave_a_demoted_primary_that_hears_nothing(env: Env<Redis>) -> Outcome {
    let target = Arc::new(Mutex::new(env.server().address()));
    let url = [endpoint(target.clone()).await?];
    let client = env.client_at(&url, usual).await;
    assert_wakes(&env.lock(usual).await, &client.get_lock(NAME)).await?;

    let new = RedisServer::start();
    let link = Proxy::start(&[new.address()]);
    link.refuse();
    *target.lock() = new.address();
    env.run(&[
        "REPLICAOF",
        "127.0.0.1",
        &link.addresses()[0].port().to_string(),
    ]);
    passes_through(&client.get_lock(NAME)).await?;
    let holder = Client::connect(new.url()).await?.get_lock(NAME);
    let guard = holder.acquire().await?;
    let next = waiter(&client.get_lock(NAME)).await;
    eventually!(new.insist::<Vec<String>>(&["PUBSUB", "CHANNELS"]).len() == 1);
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_sentinel_url_picks_the_database(env: Env<Sentinel>) -> Outcome {
    let url = format!("{}/3", env.urls()[0]);
    let guard = Client::connect(&url)
        .await?
        .get_lock(NAME)
        .acquire()
        .await?;
    let keyspace = ["INFO", "keyspace"];
    assert!(env.operate(|servers| servers.serving(NAME).says(&keyspace, "db3:keys=1")));
    assert!(is_free(&env.lock(usual).await).await?);
    guard.unlock().await?;
    assert_works(Config::new(url)).await
}

async fn a_url_that_does_not_fit_its_sentinels_is_a_config_error(env: Env<Sentinel>) -> Outcome {
    let (url, node) = env.operate(|servers| (servers.url(), servers.primary()));
    let unknown = soon(Client::connect(url.replace(SERVICE, "nameless"))).await;
    let message = assert_fails!(unknown, Config);
    assert!(message.contains("nameless"), "{message}");
    let mistakes = [
        url.replace(SERVICE, ""),
        format!("redis-sentinel://{node}/{SERVICE}"),
        format!("redis-cluster://{node}"),
    ];
    for url in mistakes {
        let result = soon(Client::connect(&url)).await;
        assert!(
            matches!(result, Err(Error::Config { .. })),
            "{url}: {result:?}"
        );
    }
    Ok(())
}

async fn a_url_that_does_not_fit_its_cluster_is_a_config_error(env: Env<Cluster>) -> Outcome {
    assert_fails!(
        Client::connect(format!("{}/3", env.urls()[0])).await,
        Config
    );
    let replica = env.operate(|cluster| cluster.replica_of(NAME));
    let as_one_server = async {
        let client = Client::connect(format!("redis://{replica}")).await?;
        client.get_lock(NAME).lock().await
    };
    let message = assert_fails!(soon(as_one_server).await, Config);
    assert!(message.contains("redis-cluster://"), "{message}");
    Ok(())
}

on_redis!(
    an_ipv6_address_goes_in_brackets,
    a_cluster_may_announce_an_ipv6_address_or_none,
    a_demoted_primary_is_left_for_where_its_name_now_leads,
    wake_ups_leave_a_demoted_primary_that_hears_nothing,
);
stamp!(
    on_sentinel,
    Sentinel,
    Real,
    a_sentinel_url_picks_the_database,
    a_url_that_does_not_fit_its_sentinels_is_a_config_error,
);
stamp!(
    on_cluster,
    Cluster,
    Real,
    a_url_that_does_not_fit_its_cluster_is_a_config_error
);
