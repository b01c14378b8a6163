//! Members that are killed or frozen.

use ferrisson::RedLock;

use crate::support::*;

/// Were a silent member waited for, no call would end in time.
fn patient(config: Config) -> Config {
    trusting(config)
        .response_timeout(LONG)
        .lock_watchdog_timeout(10 * LONG)
}

async fn churn_a_little(locks: &[RLock]) -> Outcome {
    let section = Section::default();
    let churns: Vec<Churn> = locks
        .iter()
        .map(|lock| Churn::start(lock, &section, 3))
        .collect();
    eventually!(section.visits() >= 60);
    for churn in churns {
        churn.stop().await?;
    }
    Ok(())
}

async fn it_connects_and_works_with_two_of_five_killed(env: Env<RedLock5>) -> Outcome {
    let early = env.lock(trusting).await;
    env.members[..2].iter().for_each(Redis::stop);
    churn_a_little(&[early, env.lock(trusting).await]).await?;
    env.members[..2]
        .iter()
        .for_each(|member| member.server().restart());
    Ok(())
}

async fn it_connects_and_works_without_waiting_for_two_frozen_members(
    env: Env<RedLock5>,
) -> Outcome {
    let early = env.lock(patient).await;
    env.members[..2]
        .iter()
        .for_each(|member| member.server().freeze());
    let late = soon(env.lock(patient)).await;
    churn_a_little(&[early, late]).await?;
    // The grants that they now make are given back, which the leak check sees.
    env.members[..2]
        .iter()
        .for_each(|member| member.server().thaw());
    Ok(())
}

async fn with_three_of_five_down_the_error_gives_each_cause(env: Env<RedLock5>) -> Outcome {
    let lock = env.lock(impatient).await;
    env.members[..2].iter().for_each(Redis::stop);
    // Until the client has seen a connection end, that is the cause.
    env.members[2].server().freeze();
    eventually!(assert_fails!(lock.is_locked().await, Unavailable).contains("refused"));
    let configs = env
        .urls()
        .into_iter()
        .map(|url| impatient(Config::new(url)));
    let messages = [
        assert_fails!(lock.try_lock().await, Unavailable),
        assert_fails!(lock.try_lock_for(BRIEF).await, Unavailable),
        assert_fails!(lock.is_locked().await, Unavailable),
        assert_fails!(RedLock::with_configs(configs).await, Unavailable),
    ];
    for message in messages {
        let named: Vec<bool> = env.urls().iter().map(|url| message.contains(url)).collect();
        assert_eq!(named, [true, true, true, false, false], "{message}");
        assert!(message.contains("refused"), "{message}");
    }
    env.members[..3]
        .iter()
        .for_each(|member| member.server().restart());
    passes_through(&lock).await
}

async fn a_hold_survives_a_minority_and_is_lost_with_the_majority(env: Env<RedLock5>) -> Outcome {
    let guard = env.lock(brisk).await.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 5);
    env.members[0].stop();
    env.members[1].server().freeze();
    outlast(WATCHDOG).await;
    assert!(guard.is_held());
    env.members[2].stop();
    assert_eq!(soon(guard.lost()).await, LossReason::Unconfirmed);
    env.members[..3]
        .iter()
        .for_each(|member| member.server().restart());
    Ok(())
}

async fn a_member_that_came_back_stands_in_for_one_that_fails(env: Env<RedLock3>) -> Outcome {
    let lock = env.lock(trusting).await;
    for member in &env.members {
        member.stop();
        for _ in 0..3 {
            eventually!(is_free(&lock).await?);
        }
        member.server().restart();
    }
    Ok(())
}

async fn re_entries_do_not_pile_up_behind_a_frozen_member(env: Env<RedLock5>) -> Outcome {
    let lock = env.lock(impatient).await;
    lock.lock().await?;
    eventually!(env.holders_of(NAME).len() == 5);
    env.members[0].server().freeze();
    for _ in 0..200 {
        lock.with_lock(async {}).await?;
    }
    lock.unlock().await?;
    sleep(2 * RESPONSE).await;
    env.members[0].server().thaw();
    eventually!(env.holders_of(NAME).is_empty());
    assert!(env.members[0].scripts_run() < 50);
    Ok(())
}

stamp!(
    on_redlock_5,
    RedLock5,
    Real,
    it_connects_and_works_with_two_of_five_killed,
    it_connects_and_works_without_waiting_for_two_frozen_members,
    with_three_of_five_down_the_error_gives_each_cause,
    a_hold_survives_a_minority_and_is_lost_with_the_majority,
    re_entries_do_not_pile_up_behind_a_frozen_member,
);
stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    a_member_that_came_back_stands_in_for_one_that_fails
);
