//! Members that come back empty.

use ferrisson::{LockGuard, RedLock};

use crate::support::*;

const LEASED: &str = "leased";
const QUARANTINE: Duration = Duration::from_secs(3);

fn quarantined(config: Config) -> Config {
    brisk(config).restart_quarantine(QUARANTINE)
}

/// Leaves a lease on members 0 and 1 only, and restarts 1 and 2 empty.
async fn forget_a_bare_majority(env: &Env<RedLock3>, lease: Duration) -> Outcome<LockGuard> {
    env.members[2].stop();
    let guard = env.lock(brisk).await.acquire_with_lease(lease).await?;
    env.members[1..]
        .iter()
        .for_each(|member| member.server().restart());
    Ok(guard)
}

async fn a_quarantine_keeps_restarted_members_from_making_a_second_majority(
    env: Env<RedLock3>,
) -> Outcome {
    let connect = || {
        RedLock::with_configs(
            env.urls()
                .into_iter()
                .map(|url| quarantined(Config::new(url))),
        )
    };
    let message = assert_fails!(connect().await, Unavailable);
    assert!(message.contains("quarantine"), "{message}");
    let mut client;
    eventually!({
        client = connect().await;
        client.is_ok()
    });
    let lock = client?.get_lock(NAME);

    let first = forget_a_bare_majority(&env, QUARANTINE).await?;
    let second = soon(lock.acquire()).await?;
    assert!(!first.is_held());

    let too_long = QUARANTINE + BRIEF;
    assert_fails!(second.extend(too_long).await, InvalidArgument);
    assert_fails!(lock.lock_with_lease(too_long).await, InvalidArgument);
    let slow_watchdog = Config::new(&env.urls()[0]).restart_quarantine(QUARANTINE);
    assert_fails!(RedLock::with_configs([slow_watchdog]).await, Config);
    Ok(second.unlock().await?)
}

async fn renewals_win_back_each_member_of_a_rolling_restart(env: Env<RedLock3>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    a.lock().await?;
    a.lock().await?;
    for member in env.members.iter().chain(&env.members) {
        eventually!(env.holders_of(NAME).len() == 3);
        member.server().restart();
        eventually!(!member.keys().is_empty() && member.owner_of(NAME).1 == 2);
        assert!(!is_free(&b).await?);
    }
    a.unlock().await?;
    Ok(a.unlock().await?)
}

async fn a_holder_without_a_majority_takes_nothing_back(env: Env<RedLock3>) -> Outcome {
    let guard = env.lock(brisk).await.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 3);
    // Asleep, so that no renewal falls between the two.
    env.members[0].server().freeze();
    env.members[1].server().freeze();
    env.members[..2]
        .iter()
        .for_each(|member| member.server().restart());
    soon(guard.lost()).await;
    assert!(!env.holders_of(NAME).iter().any(|member| *member < 2));
    Ok(())
}

/// One hold under the watchdog and one with a lease. Neither has a renewal due within a test's patience.
async fn idle_holds(client: &Client) -> Outcome<[LockGuard; 2]> {
    let renewed = client.get_lock(NAME).acquire().await?;
    let leased = client.get_lock(LEASED).acquire_with_lease(LONG).await?;
    Ok([renewed, leased])
}

async fn an_idle_holder_learns_at_once_that_a_majority_restarted(env: Env<RedLock3>) -> Outcome {
    let guards = idle_holds(&*env.client(usual).await).await?;
    eventually!(env.holders_of(NAME).len() + env.holders_of(LEASED).len() == 6);
    for member in &env.members[1..] {
        member.stop();
        sleep(BRIEF).await;
    }
    for member in &env.members[1..] {
        member.server().restart();
    }
    for guard in guards {
        assert_eq!(soon(guard.lost()).await, LossReason::Removed);
    }
    env.members[0].run(&["FLUSHALL"]);
    Ok(())
}

async fn an_idle_holder_is_quiet_while_a_member_is_down_and_wins_it_back_at_once(
    env: Env<RedLock3>,
) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 3);
    env.members[0].stop();
    eventually!({
        let before = env.members[1].scripts_run();
        sleep(LEASE).await;
        env.members[1].scripts_run() == before
    });
    for member in &env.members {
        member.server().restart();
        eventually!(env.holders_of(NAME).len() == 3);
    }
    Ok(guard.unlock().await?)
}

stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    a_quarantine_keeps_restarted_members_from_making_a_second_majority,
    renewals_win_back_each_member_of_a_rolling_restart,
    a_holder_without_a_majority_takes_nothing_back,
    an_idle_holder_learns_at_once_that_a_majority_restarted,
    an_idle_holder_is_quiet_while_a_member_is_down_and_wins_it_back_at_once,
);
