//! Servers that die. These tests have servers of their own.

use tokio::task::block_in_place;

use crate::support::*;

async fn fenced_lock(url: &str) -> Outcome<RLock> {
    let config = Config::new(url).lock_watchdog_timeout(LONG);
    let client = Client::with_config(config.response_timeout(PATIENCE)).await?;
    Ok(client.get_fenced_lock(NAME))
}

/// Lets `disaster` happen under a holder and a waiter, neither of which may suffer.
async fn ride_out(url: &str, disaster: impl FnOnce()) -> Outcome {
    let (a, b) = (fenced_lock(url).await?, fenced_lock(url).await?);
    let guard = a.acquire().await?;
    let mut next = waiter(&b).await;
    block_in_place(disaster);
    // This is a write, so it takes a leader.
    timeout(LONG / 2, guard.extend(LONG)).await??;
    assert!(guard.is_held() && stays_pending(&mut next).await);
    let token = guard.token();
    guard.unlock().await?;
    let next = soon(next).await??;
    assert!(next.token() > token);
    Ok(next.unlock().await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_survives_the_death_of_the_leader() -> Outcome {
    let mut servers = ZooKeeperServer::ensemble(3)?;
    let hosts: Vec<_> = servers.iter().map(|s| s.address().to_string()).collect();
    ride_out(&format!("zookeeper://{}", hosts.join(",")), || {
        let leader = servers.iter_mut().find(|server| server.is_leader());
        leader.expect("there is a leader").kill();
    })
    .await?;
    assert!(servers.iter().any(ZooKeeperServer::is_leader));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_survives_a_restart_of_the_only_server() -> Outcome {
    let mut server = ZooKeeperServer::start();
    ride_out(&server.url(), || server.restart()).await
}
