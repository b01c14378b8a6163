//! One client lives through the replacement of a primary, and the death of the servers that its URL names.

use std::net::SocketAddr;

use ferrisson::LockGuard;

use crate::support::*;

/// A holder, and a waiter that only a message can wake in time. Another hold, in the same slot, needs renewals.
struct Scene {
    guard: LockGuard,
    next: Waiter,
    renewed: (RLock, LockGuard),
    rival: RLock,
}

impl Scene {
    async fn set(env: &Env<impl Fixture>) -> Outcome<Self> {
        let (a, b) = (env.client(usual).await, env.client(usual).await);
        let guard = a.get_fenced_lock(NAME).acquire().await?;
        let rival = b.get_fenced_lock(NAME);
        let next = waiter(&rival).await;
        let renewing = env.client(|c| c.lock_watchdog_timeout(FAILOVER)).await;
        let lock = renewing.get_lock(format!("{{{NAME}}} renewed"));
        let renewed = (lock.clone(), lock.acquire().await?);
        Ok(Self {
            guard,
            next,
            renewed,
            rival,
        })
    }

    async fn assert_unharmed(mut self) -> Outcome {
        eventually!(matches!(is_free(&self.rival).await, Ok(false)));
        let (lock, renewed) = self.renewed;
        let mut before = None;
        eventually!({
            let left = lock.remain_time_to_live().await.ok().flatten();
            let rose = before.is_some() && left > before;
            before = left;
            rose
        });
        renewed.unlock().await?;

        self.guard.extend(LONG).await?;
        assert!(stays_pending(&mut self.next).await);
        let token = self.guard.token();
        self.guard.unlock().await?;
        let guard = soon(self.next).await??;
        assert!(guard.token() > token);
        Ok(guard.unlock().await?)
    }
}

/// Kills the lock's primary, and returns once its replica has taken over.
pub fn kill_primary(env: &Env<Alone<impl Topology>>) -> SocketAddr {
    replace_primary(env, RedisServer::kill)
}

fn replace_primary(env: &Env<Alone<impl Topology>>, stop: fn(&mut RedisServer)) -> SocketAddr {
    env.operate(|servers| {
        let old = servers.primary_of(NAME);
        stop(servers.at(old));
        let is_replaced = || servers.is_replaced(old) && servers.primary_of(NAME) != old;
        wait_until("a failover", is_replaced);
        old
    })
}

async fn holders_and_waiters_outlive_a_planned_failover(env: Env<Alone<impl Topology>>) -> Outcome {
    let scene = Scene::set(&env).await?;
    env.operate(|servers| servers.planned_failover(NAME));
    scene.assert_unharmed().await
}

async fn holders_and_waiters_outlive_a_killed_primary(env: Env<Alone<impl Topology>>) -> Outcome {
    let scene = Scene::set(&env).await?;
    let dead = kill_primary(&env);
    let rival = scene.rival.clone();
    scene.assert_unharmed().await?;

    // And back again, to a server that has forgotten the script.
    env.operate(|servers| servers.recover(dead));
    kill_primary(&env);
    passes_through(&rival).await
}

async fn holders_and_waiters_outlive_a_primary_that_falls_silent(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    let scene = Scene::set(&env).await?;
    let silent = replace_primary(&env, RedisServer::freeze);
    scene.assert_unharmed().await?;
    env.operate(|servers| servers.at(silent).kill());
    Ok(())
}

async fn busy_clients_take_turns_through_failovers(env: Env<Alone<impl Topology>>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    let busy = [a, b].map(|lock| Churn::start(&lock, &section, 4));
    let progress = || async {
        let before = section.visits();
        eventually!(section.visits() > before + 50);
    };
    progress().await;
    env.operate(|servers| servers.planned_failover(NAME));
    progress().await;
    kill_primary(&env);
    progress().await;
    for churn in busy {
        churn.stop().await?;
    }
    Ok(())
}

async fn a_client_outlives_the_only_sentinel_in_its_url(env: Env<SentinelAlone>) -> Outcome {
    let (seed, all) = env.operate(|servers| (servers.sentinels[0].address(), servers.url()));
    let url = format!("redis-sentinel://{seed}/{SERVICE}");
    let lock = env.client_at(&[url], usual).await.get_lock(NAME);
    let guard = lock.acquire().await?;
    env.operate(|servers| servers.server(seed).kill());
    kill_primary(&env);
    guard.unlock().await?;
    // A new client passes over the dead one.
    super::assert_wakes(&Client::connect(all).await?.get_lock(NAME), &lock).await
}

async fn a_client_outlives_the_only_node_in_its_url(env: Env<ClusterAlone>) -> Outcome {
    let seed = env.operate(|servers| servers.primary_of(NAME));
    let url = format!("redis-cluster://{seed}");
    let lock = env.client_at(&[url], usual).await.get_lock(NAME);
    let guard = lock.acquire().await?;
    kill_primary(&env);
    guard.unlock().await?;
    let alive = env.operate(|servers| servers.primary_of(NAME));
    let late = Client::connect(format!("redis-cluster://{seed},{alive}")).await?;
    super::assert_wakes(&late.get_lock(NAME), &lock).await
}

async fn a_frozen_shard_delays_only_its_own_renewals(env: Env<ClusterAlone>) -> Outcome {
    const TERM: Duration = Duration::from_secs(6);
    env.operate(|servers| servers.calm_down());
    let client = env
        .client(|c| c.lock_watchdog_timeout(TERM).response_timeout(LONG))
        .await;
    let frozen = env.operate(|servers| servers.primary_of(NAME));
    let elsewhere = |name: &String| env.operate(|servers| servers.primary_of(name)) != frozen;
    let healthy = (0..)
        .map(|n| format!("healthy {n}"))
        .find(elsewhere)
        .unwrap();
    let take = async |n| client.get_lock(format!("{{{NAME}}} {n}")).acquire().await;
    // Many times more than may be renewed at once.
    let doomed = futures_util::future::try_join_all((0..6000).map(take)).await?;
    let kept = client.get_lock(healthy).acquire().await?;
    env.operate(|servers| servers.at(frozen).freeze());
    outlast(TERM).await;
    env.operate(|servers| servers.at(frozen).thaw());
    assert!(doomed.iter().all(|guard| !guard.is_held()));
    Ok(kept.unlock().await?)
}

async fn locks_work_on_while_every_sentinel_is_dead(env: Env<SentinelAlone>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = env.lock(brisk).await.acquire().await?;
    env.operate(|servers| servers.sentinels.iter_mut().for_each(RedisServer::kill));
    outlast(WATCHDOG * 2).await;
    guard.unlock().await?;
    assert_fails!(Client::connect(&env.urls()[0]).await, Unavailable);
    super::assert_wakes(&a, &b).await
}

on_own_deployments!(
    holders_and_waiters_outlive_a_planned_failover,
    holders_and_waiters_outlive_a_killed_primary,
    holders_and_waiters_outlive_a_primary_that_falls_silent,
    busy_clients_take_turns_through_failovers,
);
stamp!(
    sentinels,
    SentinelAlone,
    Real,
    a_client_outlives_the_only_sentinel_in_its_url,
    locks_work_on_while_every_sentinel_is_dead,
);
stamp!(
    seeds,
    ClusterAlone,
    Real,
    a_frozen_shard_delays_only_its_own_renewals,
    a_client_outlives_the_only_node_in_its_url
);
