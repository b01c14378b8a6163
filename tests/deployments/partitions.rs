//! A primary whose replica is missing. It may be cut off and about to be replaced, or the replica may be dead.

use std::net::SocketAddr;

use super::failover::kill_primary;
use super::lost_writes::cut_replication;
use crate::support::*;

/// Longer than the servers of these tests need to find a primary down.
const DETECTION: Duration = Duration::from_secs(2);

fn brief_watchdog(config: Config) -> Config {
    config.lock_watchdog_timeout(DETECTION)
}

/// A client that will be on the primary's side, and its links to the other servers.
async fn near_the_primary(
    env: &Env<SentinelAlone>,
    tune: impl Tune,
) -> Outcome<(RLock, Proxy, Vec<Proxy>)> {
    env.run_everywhere(&[
        "ACL", "SETUSER", "near", "on", ">secret", "~*", "&*", "+@all",
    ]);
    let (primary, servers, url) = env.operate(|all| {
        let addresses: Vec<SocketAddr> = all.servers().map(|it| it.address()).collect();
        (all.primary(), addresses, all.url())
    });
    let (mut links, url) = detour(&servers, 1, url);
    let to_primary = links.remove(servers.iter().position(|it| *it == primary).unwrap());
    let config = tune(Config::new(url).username("near").password("secret"));
    let lock = Client::with_config(config).await?.get_lock(NAME);
    Ok((lock, to_primary, links))
}

/// The primary answers only the user `near` from now on.
fn isolate_primary(env: &Env<SentinelAlone>, links: &[Proxy]) {
    links.iter().for_each(Proxy::black_hole);
    cut_replication(env);
    let denied = [
        "ACL",
        "SETUSER",
        "default",
        "-ping",
        "-replicaof",
        "-slaveof",
    ];
    env.operate(|all| all.serving(NAME).insist::<()>(&denied));
}

async fn renew_on_a_primary_that_is_cut_off(env: &Env<SentinelAlone>, tune: impl Tune) -> Outcome {
    needs!(Acl);
    let (lock, _to_primary, links) = near_the_primary(env, |c| tune(brief_watchdog(c))).await?;
    let first = lock.acquire().await?;
    let replica = env.operate(|all| all.replica());
    isolate_primary(env, &links);
    env.operate(|all| wait_until("a failover", || all.primary() == replica));
    let successor = Client::connect(format!("redis://{replica}")).await?;
    let _second = soon(successor.get_lock(NAME).acquire()).await?;
    assert!(!first.is_held());
    Ok(())
}

async fn a_primary_that_is_cut_off_keeps_no_holder(env: Env<SentinelAlone>) -> Outcome {
    renew_on_a_primary_that_is_cut_off(&env, usual).await
}

async fn with_a_count_it_keeps_no_holder_either(env: Env<SentinelAlone>) -> Outcome {
    renew_on_a_primary_that_is_cut_off(&env, |c| c.replica_acknowledgements(1)).await
}

async fn a_primary_that_is_cut_off_grants_nothing(env: Env<SentinelAlone>) -> Outcome {
    needs!(Acl);
    let (lock, _to_primary, links) = near_the_primary(&env, usual).await?;
    isolate_primary(&env, &links);
    eventually!({
        let refusal = assert_fails!(lock.try_acquire(NO_WAIT).await, NotReplicated);
        refusal.contains("too few sentinels")
    });
    eventually!(!lock.is_locked().await?);
    Ok(())
}

async fn a_grant_that_no_replica_has_ends_before_a_failover(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    needs!(Acl);
    cut_replication(&env);
    let (holder, link) = env.proxied(usual).await;
    let first = holder.get_lock(NAME).acquire().await?;
    let rival = env.lock(usual).await;
    link.black_hole();
    kill_primary(&env);
    let second = soon(rival.acquire()).await?;
    assert!(!first.is_held());
    assert_lost!(first.extend(LONG).await, Unconfirmed);
    link.heal();
    Ok(second.unlock().await?)
}

async fn a_replica_that_stalls_and_dies_costs_no_holder_its_lock(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    let client = env.client(brief_watchdog).await;
    let name = |suffix| format!("{{{NAME}}} {suffix}");
    let renewed = client.get_lock(name("renewed")).acquire().await?;
    let replica = env.operate(|all| all.replica_of(NAME));
    env.operate(|all| all.at(replica).freeze());
    outlast(DETECTION).await;
    env.operate(|all| all.at(replica).kill());

    let (lock, read_write) = (client.get_lock(name("leased")), name("read"));
    let leased = soon(lock.acquire_with_lease(LONG)).await?;
    let reader = client.get_read_write_lock(read_write).read_lock();
    let reader = reader.acquire_with_lease(LONG).await?;
    let brief = client.get_lock(name("brief"));
    let brief = brief.acquire_with_lease(DETECTION).await?;
    outlast(DETECTION).await;
    assert!(!brief.is_held());
    for guard in [renewed, leased, reader] {
        guard.unlock().await?;
    }
    Ok(())
}

async fn an_inner_unlock_vouches_for_nothing(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    cut_replication(&env);
    let read = env
        .client(usual)
        .await
        .get_read_write_lock(NAME)
        .read_lock();
    soon(read.lock()).await?;
    read.lock().await?;
    read.unlock().await?;
    assert!(read.current_hold().unwrap().validity().unwrap().remaining < DETECTION);
    Ok(read.unlock().await?)
}

async fn a_lease_needs_no_voters_once_the_replica_is_back(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    needs!(Acl);
    cut_replication(&env);
    let guard = env.lock(usual).await.acquire_with_lease(LONG).await?;
    let remaining = || guard.validity().unwrap().remaining;
    assert!(remaining() < DETECTION);
    // Not `SYNC`, to which the replica may have fallen back just now, and after which it would acknowledge nothing.
    env.run_everywhere(&["ACL", "SETUSER", "default", "+psync"]);
    eventually!(remaining() > LONG / 2);
    assert!(remaining() < LONG);
    Ok(())
}

stamp!(
    on_sentinels,
    SentinelAlone,
    Real,
    a_primary_that_is_cut_off_keeps_no_holder,
    with_a_count_it_keeps_no_holder_either,
    a_primary_that_is_cut_off_grants_nothing,
);
on_own_deployments!(
    a_grant_that_no_replica_has_ends_before_a_failover,
    a_replica_that_stalls_and_dies_costs_no_holder_its_lock,
    an_inner_unlock_vouches_for_nothing,
    a_lease_needs_no_voters_once_the_replica_is_back,
);
