//! Several hosts, logins and permissions.

use std::net::{Ipv4Addr, TcpListener};

use crate::support::process::Port;
use crate::support::*;

async fn hosts_that_are_down_or_silent_are_passed_over(env: Env<ZooKeeper>) -> Outcome {
    let down = Port::reserve()?;
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let bad = format!("127.0.0.1:{},{}", down.number(), silent.local_addr()?);
    let connect = |hosts: String| {
        let config = Config::new(format!("zookeeper://{hosts}{}", env.root));
        let config = config.response_timeout(LONG);
        Client::with_config(config.zookeeper_connection_timeout(RESPONSE * 2))
    };
    // Each client tries the hosts in an order of its own.
    for _ in 0..4 {
        let client = soon(connect(format!("{bad},{}", env.server().address()))).await?;
        passes_through(&client.get_lock(NAME)).await?;
    }
    let message = assert_fails!(soon(connect(bad.clone())).await, Unavailable);
    for cause in ["is unreachable", "did not answer"] {
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

async fn private_nodes_admit_only_the_same_login(env: Env<ZooKeeper>) -> Outcome {
    let login = |password: &'static str| {
        move |config: Config| {
            let config = config.username("shop").password(password);
            config.zookeeper_private_nodes(true)
        }
    };
    // This makes an open chroot, which the leak check can look into.
    let open = env.client(usual).await.get_lock("/open").acquire().await?;
    let (client, proxy) = env.proxied(login("p@ss:word")).await;
    assert!(!format!("{client:?}").contains("p@ss"));
    let guard = client.get_lock(NAME).acquire().await?;

    for stranger in [env.lock(usual).await, env.lock(login("wrong")).await] {
        let message = assert_fails!(soon(stranger.acquire()).await, Config);
        assert!(message.contains("not authorized"), "{message}");
        assert_fails!(stranger.force_unlock().await, Config);
    }
    let next = waiter(&env.lock(login("p@ss:word")).await).await;
    // A new connection must log in again.
    proxy.cut();
    soon(guard.unlock()).await?;
    gets_in(next).await?;
    eventually!(env.admin.count_descendants_number(&env.root).await? == 2);
    Ok(open.unlock().await?)
}

on_zookeeper!(
    hosts_that_are_down_or_silent_are_passed_over,
    private_nodes_admit_only_the_same_login,
);
