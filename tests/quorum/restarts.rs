//! Members that come back empty.

use ferrisson::RedLock;

use crate::support::*;

const QUARANTINE: Duration = Duration::from_secs(3);

fn quarantined(config: Config) -> Config {
    brisk(config).restart_quarantine(QUARANTINE)
}

/// Leaves a lease on members 0 and 1 only, and restarts 1 and 2 empty.
async fn forget_a_bare_majority(
    env: &Env<RedLock3>,
    lease: Duration,
) -> Outcome<ferrisson::LockGuard> {
    env.members[2].stop();
    let guard = env.lock(usual).await.acquire_with_lease(lease).await?;
    env.members[1..]
        .iter()
        .for_each(|member| member.server().restart());
    Ok(guard)
}

async fn without_a_quarantine_a_restart_admits_a_second_holder(env: Env<RedLock3>) -> Outcome {
    let first = forget_a_bare_majority(&env, LONG).await?;
    let second = soon(env.lock(usual).await.acquire()).await?;
    assert!(first.is_held() && second.is_held());
    assert_lost!(first.unlock().await, Removed);
    Ok(second.unlock().await?)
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

stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    without_a_quarantine_a_restart_admits_a_second_holder,
    a_quarantine_keeps_restarted_members_from_making_a_second_majority,
    renewals_win_back_each_member_of_a_rolling_restart,
    a_holder_without_a_majority_takes_nothing_back,
);
