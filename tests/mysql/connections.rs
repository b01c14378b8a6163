//! No hold depends on a connection, and running out of connections blocks nobody.

use futures_util::future::{join_all, try_join_all};
use mysql_async::prelude::Queryable;

use crate::support::*;

async fn kill_connections(env: &Mysql) {
    let ids = env.connections("TRUE").await;
    assert!(!ids.is_empty());
    let mut admin = env.admin().await;
    for id in ids {
        // This fails for a connection that has ended by itself.
        let _ = admin.query_drop(format!("KILL {id}")).await;
    }
}

async fn each_step_of_a_hold_may_use_another_connection(env: Env<Mysql>) -> Outcome {
    let client = env.client(|c| c.mysql_max_connections(3)).await;
    let locks = [client.get_lock("first"), client.get_lock("second")];
    for lock in locks.iter().chain(&locks) {
        soon(lock.lock()).await?;
        kill_connections(&env).await;
    }
    for lock in &locks {
        soon(lock.unlock()).await?;
        kill_connections(&env).await;
    }
    for lock in &locks {
        let rival = env.client(usual).await.get_lock(lock.name());
        assert!(!is_free(&rival).await?);
        soon(lock.unlock()).await?;
        assert!(is_free(&rival).await?);
        kill_connections(&env).await;
    }
    Ok(())
}

async fn killing_the_holders_connections_lets_nobody_in(env: Env<Mysql>) -> Outcome {
    let guard = env.lock(brisk).await.acquire().await?;
    let mut next = waiter(&env.lock(usual).await).await;
    eventually!(env.blocked().await.len() == 1);
    for _ in 0..3 {
        kill_connections(&env).await;
        assert!(timeout(WATCHDOG / 2, &mut next).await.is_err());
    }
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_connection_that_died_while_idle_fails_no_call(env: Env<Mysql>) -> Outcome {
    let lock = env.lock(usual).await;
    kill_connections(&env).await;
    outlast(Duration::from_secs(1)).await;
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn an_idle_hold_outlasts_the_servers_idle_timeout(env: Env<Mysql>) -> Outcome {
    assert_eq!(env.query::<u32>("SELECT @@GLOBAL.wait_timeout").await, [2]);
    let guard = env.lock(usual).await.acquire().await?;
    let mut next = waiter(&env.lock(usual).await).await;
    // Long enough for the gate to be made anew, too.
    assert!(timeout(Duration::from_secs(11), &mut next).await.is_err());
    eventually!(env.gates().await.len() == 1 && env.blocked().await.len() == 1);
    guard.unlock().await?;
    gets_in(next).await
}

async fn the_open_transaction_of_a_silent_holder_strands_nobody(env: Env<Mysql>) -> Outcome {
    let (client, proxy) = env.proxied(brisk).await;
    let first = client.get_lock(NAME).acquire().await?;
    let next = waiter(&env.lock(usual).await).await;
    eventually!(env.blocked().await.len() == 1);
    let stranded = env.gates().await.pop().unwrap();
    proxy.black_hole();
    let second = timeout(WATCHDOG + SLACK, next).await???;
    assert!(!first.is_held());
    assert!(env.gates().await.contains(&stranded));
    proxy.heal();
    Ok(second.unlock().await?)
}

/// Two clients each hold names that the other waits for, more than they have connections.
async fn hold_and_wait(clients: [Client; 2], check: impl Future<Output = ()>) -> Outcome {
    let (mut guards, mut waiters) = (Vec::new(), Vec::new());
    for n in 0..50 {
        let name = format!("lock {n}");
        guards.push(soon(clients[n % 2].get_lock(&name).acquire()).await?);
        let lock = clients[1 - n % 2].get_lock(&name);
        waiters.push(task(async move { passes_through(&lock).await }));
    }
    outlast(WATCHDOG * 2).await;
    check.await;
    if let Some(early) = waiters.iter_mut().find(|waiter| waiter.is_finished()) {
        panic!("a waiter ended: {:?}", early.await);
    }
    soon(try_join_all(guards.into_iter().map(|guard| guard.unlock()))).await?;
    all(waiters).await
}

fn renewing(config: Config) -> Config {
    config.lock_watchdog_timeout(WATCHDOG * 2)
}

async fn renewals_and_releases_pass_the_waiters_at_the_clients_limit(env: Env<Mysql>) -> Outcome {
    let small = |c| renewing(c).mysql_max_connections(4);
    let clients = [
        env.client(small).await.client,
        env.client(small).await.client,
    ];
    let within_limit = async { eventually!(env.connections("TRUE").await.len() <= 2 * 4) };
    hold_and_wait(clients, within_limit).await
}

async fn renewals_and_releases_pass_the_waiters_at_the_servers_limit(env: Env<Mysql>) -> Outcome {
    let limited = async |limit| {
        let url = env
            .user("ALL", &format!("WITH MAX_USER_CONNECTIONS {limit}"))
            .await;
        renewing(Config::new(url))
    };
    let (one, two) = (limited(1).await, limited(2).await);
    let clients = [
        Client::with_config(one.clone()).await?,
        Client::with_config(two).await?,
    ];
    let refused = async {
        let message = assert_fails!(soon(Client::with_config(one)).await, Unavailable);
        assert!(message.contains("max_user_connections"), "{message}");
    };
    hold_and_wait(clients, refused).await
}

async fn a_gate_gives_way_when_the_server_has_no_other_connection(env: Env<Mysql>) -> Outcome {
    // The server counts only the connections of a user who has a limit.
    let client = Client::connect(env.user("ALL", "WITH MAX_USER_CONNECTIONS 9").await).await?;
    let guard = client.get_lock(NAME).acquire().await?;
    eventually!(env.gates().await.len() == 1);
    let of_others =
        "SELECT user FROM information_schema.processlist WHERE db = DATABASE() AND user <> 'root'";
    let user: String = env.query(of_others).await.pop().unwrap();
    let outside_transactions = format!(
        "user = '{user}' AND id NOT IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)"
    );
    env.run(&format!("ALTER USER {user} WITH MAX_USER_CONNECTIONS 1"))
        .await;
    for id in env.connections(&outside_transactions).await {
        env.run(&format!("KILL {id}")).await;
    }
    // Well before the gate would be made anew.
    timeout(SLACK * 2, async {
        eventually!(client.ping().await.is_ok())
    })
    .await?;
    Ok(soon(guard.unlock()).await?)
}

async fn fifty_waiters_of_one_client_wait_on_one_connection(env: Env<Mysql>) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    let lock = env.lock(|c| c.mysql_max_connections(4)).await;
    let roomy = env.lock(usual).await;
    let mut waiters = Vec::new();
    for lock in [&lock, &roomy].repeat(50) {
        let lock = lock.clone();
        waiters.push(task(async move { passes_through(&lock).await }));
    }
    eventually!(env.blocked().await.len() == 2);
    sleep(GLANCE).await;
    assert!(env.blocked().await.len() <= 2);
    guard.unlock().await?;
    all(waiters).await
}

async fn a_request_that_times_out_after_queueing_costs_no_connection(env: Env<Mysql>) -> Outcome {
    let (client, proxy) = env
        .proxied(|c| c.mysql_max_connections(3).response_timeout(SLACK))
        .await;
    // The connection of an earlier look may still be listed.
    let mut before;
    eventually!({
        before = env.connections("TRUE").await;
        before.len() == 1
    });
    proxy.delay(BRIEF);
    let pings = join_all((0..30).map(|_| client.ping())).await;
    assert!(pings[0].is_ok() && pings[29].is_err());
    proxy.heal();
    client.ping().await?;
    eventually!(env.connections("TRUE").await == before);
    Ok(())
}

async fn a_client_that_is_shut_down_leaves_no_connection(env: Env<Mysql>) -> Outcome {
    let client = env.client(|c| brisk(c).shutdown_grace(GLANCE)).await;
    let _guard = client.get_lock(NAME).acquire().await?;
    eventually!(env.gates().await.len() == 1);
    soon(client.shutdown()).await;
    eventually!(env.connections("TRUE").await.is_empty());
    Ok(())
}

on_mysql!(
    each_step_of_a_hold_may_use_another_connection,
    killing_the_holders_connections_lets_nobody_in,
    a_connection_that_died_while_idle_fails_no_call,
    an_idle_hold_outlasts_the_servers_idle_timeout,
    the_open_transaction_of_a_silent_holder_strands_nobody,
    renewals_and_releases_pass_the_waiters_at_the_clients_limit,
    renewals_and_releases_pass_the_waiters_at_the_servers_limit,
    a_gate_gives_way_when_the_server_has_no_other_connection,
    fifty_waiters_of_one_client_wait_on_one_connection,
    a_request_that_times_out_after_queueing_costs_no_connection,
    a_client_that_is_shut_down_leaves_no_connection,
);
