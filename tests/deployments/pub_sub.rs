//! Plain and sharded wake-ups, and polling where there are none.

use ferrisson::PubSub::{self, Auto, Both, Plain, Sharded};

use super::assert_wakes;
use crate::support::*;

fn with(family: PubSub) -> impl Fn(Config) -> Config + Send + Sync {
    move |config| config.pub_sub(family)
}

/// How many plain and how many sharded channels have a listener.
fn listeners<const ALONE: bool>(env: &Deployment<impl Topology, ALONE>) -> [usize; 2] {
    ["CHANNELS", "SHARDCHANNELS"].map(|family| env.channels(family).len())
}

async fn assert_listens<const ALONE: bool>(
    env: &Env<Deployment<impl Topology, ALONE>>,
    family: PubSub,
    expected: [usize; 2],
) -> Outcome {
    let guard = env.lock(with(family)).await.acquire().await?;
    let next = waiter(&env.lock(with(family)).await).await;
    eventually!(
        listeners(env) == expected,
        "{family:?}: {:?}",
        listeners(env)
    );
    guard.unlock().await?;
    gets_in(next).await?;
    env.assert_clean().await;
    Ok(())
}

async fn a_cluster_is_sharded_unless_the_setting_says_otherwise(env: Env<Cluster>) -> Outcome {
    needs!(ShardedChannels);
    assert_listens(&env, Auto, [0, 1]).await?;
    assert_listens(&env, Sharded, [0, 1]).await?;
    assert_listens(&env, Plain, [1, 0]).await?;
    assert_listens(&env, Both, [1, 1]).await
}

async fn both_hears_either_family_and_is_heard_by_either(env: Env<Cluster>) -> Outcome {
    needs!(ShardedChannels);
    let both = env.lock(with(Both)).await;
    for family in [Plain, Sharded] {
        let single = env.lock(with(family)).await;
        assert_wakes(&both, &single).await?;
        assert_wakes(&single, &both).await?;
    }
    Ok(())
}

async fn a_waiter_on_a_healthy_cluster_does_not_poll(env: Env<Cluster>) -> Outcome {
    for family in [Plain, Auto] {
        let guard = env.lock(with(family)).await.acquire().await?;
        let before = env.scripts_run();
        let next = waiter(&env.lock(with(family)).await).await;
        sleep(LEASE).await;
        let attempts = env.scripts_run() - before;
        assert!(attempts <= 3, "{family:?}: {attempts} attempts");
        guard.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

async fn a_cluster_that_refuses_redissons_probe_is_plain(env: Env<ClusterAlone>) -> Outcome {
    needs!(Acl);
    env.run_everywhere(&["ACL", "SETUSER", "default", "-pubsub|shardnumsub"]);
    assert_listens(&env, Auto, [1, 0]).await
}

async fn anything_but_a_cluster_is_plain(env: Env<Sentinel>) -> Outcome {
    assert_listens(&env, Auto, [1, 0]).await
}

async fn waiters_poll_where_subscribing_is_refused(env: Env<Managed>) -> Outcome {
    env.front.forbid(&["SUBSCRIBE"]);
    let (a, b) = env.rivals().await;
    assert_wakes(&a, &b).await
}

async fn the_poll_interval_is_a_setting(env: Env<Managed>) -> Outcome {
    env.front.forbid(&["SUBSCRIBE"]);
    let guard = env.lock(usual).await.acquire().await?;
    let slow = env.lock(|c| c.poll_interval(WATCHDOG)).await;
    let (start, before) = (Instant::now(), env.redis.scripts_run());
    let next = waiter(&slow).await;
    // Two attempts surround the refused subscription.
    eventually!(env.redis.scripts_run() >= before + 4);
    assert_not_before(start, WATCHDOG);
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_poll_interval_finds_a_release_that_nobody_announced(env: Env<Redis>) -> Outcome {
    let _erased = env.lock(usual).await.acquire().await?;
    let next = waiter(&env.lock(|c| c.poll_interval(BRIEF)).await).await;
    eventually!(env.channels().len() == 1);
    outlast(BRIEF).await;
    env.erase(NAME).await;
    gets_in(next).await
}

async fn a_poll_interval_of_zero_is_refused(env: Env<Redis>) -> Outcome {
    let config = Config::new(env.server().url()).poll_interval(Duration::ZERO);
    let message = assert_fails!(Client::with_config(config).await, Config);
    assert!(message.contains("poll"), "{message}");
    Ok(())
}

stamp!(
    on_cluster,
    Cluster,
    Real,
    a_cluster_is_sharded_unless_the_setting_says_otherwise,
    both_hears_either_family_and_is_heard_by_either,
    a_waiter_on_a_healthy_cluster_does_not_poll,
);
stamp!(
    on_own_cluster,
    ClusterAlone,
    Real,
    a_cluster_that_refuses_redissons_probe_is_plain
);
stamp!(on_sentinel, Sentinel, Real, anything_but_a_cluster_is_plain);
stamp!(
    on_managed,
    Managed,
    Real,
    waiters_poll_where_subscribing_is_refused,
    the_poll_interval_is_a_setting,
);
on_redis!(
    a_poll_interval_finds_a_release_that_nobody_announced,
    a_poll_interval_of_zero_is_refused,
);
