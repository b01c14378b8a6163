//! Split votes, attempts that fail, and tokens across changing majorities.

use ferrisson::RedLock;

use crate::support::*;

/// Takes the lock on some members only, as a client of those alone.
pub(super) async fn occupy(
    env: &Env<RedLock5>,
    members: &[usize],
) -> Outcome<Vec<ferrisson::LockGuard>> {
    let mut guards = Vec::new();
    for &member in members {
        let lock = Client::connect(&env.urls()[member]).await?.get_lock(NAME);
        guards.push(soon(lock.acquire()).await?);
    }
    Ok(guards)
}

async fn a_busy_minority_is_outvoted(env: Env<RedLock5>) -> Outcome {
    let _minority = occupy(&env, &[0, 1]).await?;
    let lock = env.lock(trusting).await;
    assert!(!lock.is_locked().await?);
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn an_attempt_that_loses_gives_back_what_it_won(env: Env<RedLock5>) -> Outcome {
    let _majority = occupy(&env, &[0, 2, 4]).await?;
    let lock = env.lock(usual).await;
    assert!(lock.is_locked().await?);
    assert!(!lock.try_lock().await?);
    eventually!(env.members[1].scripts_run() >= 3 && env.holders_of(NAME) == [0, 2, 4]);
    Ok(())
}

async fn a_vote_whose_reply_was_lost_is_given_back_too(env: Env<RedLock5>) -> Outcome {
    let _majority = occupy(&env, &[0, 1, 2]).await?;
    let tap = Tap::start(&[env.members[4].server().address()]);
    let mut urls = env.urls();
    urls[4] = format!("redis://{}", tap.addresses()[0]);
    let lock = RedLock::connect(urls).await?.get_lock(NAME);
    // The server learns the script, so that the next command really runs.
    Client::connect(&env.urls()[4])
        .await?
        .get_lock(NAME)
        .is_locked()
        .await?;
    let trap = tap.on_next("take", Fault::DropReply);
    assert!(!lock.try_lock().await?);
    trap.answered().await;
    eventually!(env.holders_of(NAME) == [0, 1, 2]);
    Ok(())
}

async fn waiters_behind_a_bare_majority_fall_silent_and_still_wake(env: Env<RedLock5>) -> Outcome {
    let majority = occupy(&env, &[0, 1, 2]).await?;
    let mut waiters = Vec::new();
    for _ in 0..3 {
        let lock = env.lock(usual).await;
        waiters.push(task(async move { passes_through(&lock).await }));
    }
    eventually!({
        let before = env.members[4].scripts_run();
        sleep(LEASE + BRIEF).await;
        before > 0 && env.members[4].scripts_run() == before
    });
    drop(majority);
    all(waiters).await
}

async fn clients_that_keep_splitting_the_vote_all_get_their_turns(env: Env<RedLock5>) -> Outcome {
    let (section, mut clients) = (Section::default(), Vec::new());
    for first in 0..5 {
        // Each asks the members in another order, so they tend to win different ones.
        let mut urls = env.urls();
        urls.rotate_left(first);
        let (lock, section) = (
            RedLock::connect(urls).await?.get_lock(NAME),
            section.clone(),
        );
        clients.push(task(async move {
            for _ in 0..20 {
                soon(lock.with_lock(section.visit())).await?;
            }
            Ok(())
        }));
    }
    all(clients).await?;
    assert_eq!(section.visits(), 100);
    Ok(())
}

async fn tokens_rise_across_changing_majorities(env: Env<RedLock5>) -> Outcome {
    let counter = format!("redisson_lock_token:{{{NAME}}}");
    // Ahead of the members' clocks, which would make tokens rise by themselves.
    let mut last: u64 = 1 << 60;
    env.members[0].run(&["SET", &counter, &last.to_string()]);
    let lock = env.client(trusting).await.get_fenced_lock(NAME);
    for left_out in [[3, 4], [0, 1], [2, 3], [0, 4], [1, 2], [3, 4]] {
        let minority = occupy(&env, &left_out).await?;
        let guard = soon(lock.acquire()).await?;
        assert!(
            guard.token() > Some(last),
            "{:?} after {last}",
            guard.token()
        );
        last = guard.token().unwrap();
        guard.unlock().await?;
        drop(minority);
        eventually!(env.holders_of(NAME).is_empty());
    }
    Ok(())
}

async fn a_waiter_behind_a_whole_quorum_splits_no_vote(env: Env<RedLock5>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 5);
    let tap = Tap::start(&[env.members[0].server().address()]);
    let mut urls = env.urls();
    urls[0] = format!("redis://{}", tap.addresses()[0]);
    let tapped = RedLock::connect(urls).await?;
    let next = waiter(&tapped.get_lock(NAME)).await;
    eventually!(tap.count("take") >= 2);
    assert!(stays_pending(b.acquire()).await);
    assert_eq!(tap.count("inspect"), 0);
    guard.unlock().await?;
    gets_in(next).await?;
    // An unlock returns at a majority, and the tap must outlast the last release.
    tapped.shutdown().await;
    Ok(())
}

async fn a_forced_unlock_that_reaches_the_members_slowly_is_not_undone(
    env: Env<RedLock5>,
) -> Outcome {
    let lock = env.lock(trusting).await;
    let forced = lock.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 5);
    // With a waiter behind it, the holder confirms its hold at each wake-up.
    let mut next = waiter(&lock).await;
    for url in &env.urls()[..3] {
        assert!(stays_pending(&mut next).await);
        let member = Client::connect(url).await?;
        assert!(member.get_lock(NAME).force_unlock().await?);
    }
    gets_in(next).await?;
    assert_lost!(forced.unlock().await, Removed);
    Ok(())
}

/// Forces a lock that the first three members have, and runs `meanwhile` when only the first has been reached.
/// The request to the third meets the fault.
async fn force_slowly<T>(
    env: &Env<RedLock5>,
    third: Fault,
    meanwhile: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    let (mut urls, mut slow) = (env.urls(), Vec::new());
    let held = Fault::HoldRequest;
    for (member, fault) in [(1, held), (2, third), (3, held), (4, held)] {
        let tap = Tap::start(&[env.members[member].server().address()]);
        urls[member] = format!("redis://{}", tap.addresses()[0]);
        slow.push((tap.on_next("force", fault), tap));
    }
    let forcing = RedLock::connect(urls).await?.get_lock(NAME);
    let forced = tokio::spawn(async move { forcing.force_unlock().await });
    eventually!(env.holders_of(NAME) == [1, 2]);
    let result = soon(meanwhile).await?;
    for (trap, _) in &slow {
        trap.release();
    }
    assert!(soon(forced).await??, "it says that nobody held the lock");
    Ok(result)
}

async fn a_slow_forced_unlock_spares_the_next_holder(env: Env<RedLock5>) -> Outcome {
    let _majority = occupy(&env, &[0, 1, 2]).await?;
    let lock = env.lock(trusting).await;
    let acquire = async { Ok(lock.acquire().await?) };
    let next = force_slowly(&env, Fault::HoldRequest, acquire).await?;
    // A late vote may have added one of the others.
    let holders = env.holders_of(NAME);
    assert!(
        [0, 3, 4].iter().all(|it| holders.contains(it)),
        "{holders:?}"
    );
    Ok(next.unlock().await?)
}

async fn a_slow_forced_unlock_counts_a_holder_that_gave_up_the_rest(env: Env<RedLock5>) -> Outcome {
    let mut majority = occupy(&env, &[0, 1, 2]).await?;
    force_slowly(&env, Fault::HoldRequest, async {
        for guard in majority.split_off(1) {
            guard.unlock().await?;
        }
        Ok(())
    })
    .await
}

async fn a_forced_unlock_that_misses_a_member_leaves_no_majority(env: Env<RedLock5>) -> Outcome {
    let _majority = occupy(&env, &[0, 1, 2]).await?;
    // As a renewal wins back the members that lack the lock.
    let _won_back = force_slowly(&env, Fault::DropRequest, occupy(&env, &[3, 4])).await?;
    assert_eq!(env.holders_of(NAME), [2]);
    Ok(())
}

stamp!(
    on_redlock_5,
    RedLock5,
    Real,
    a_busy_minority_is_outvoted,
    a_forced_unlock_that_reaches_the_members_slowly_is_not_undone,
    a_slow_forced_unlock_spares_the_next_holder,
    a_slow_forced_unlock_counts_a_holder_that_gave_up_the_rest,
    a_forced_unlock_that_misses_a_member_leaves_no_majority,
    an_attempt_that_loses_gives_back_what_it_won,
    a_vote_whose_reply_was_lost_is_given_back_too,
    waiters_behind_a_bare_majority_fall_silent_and_still_wake,
    clients_that_keep_splitting_the_vote_all_get_their_turns,
    tokens_rise_across_changing_majorities,
    a_waiter_behind_a_whole_quorum_splits_no_vote,
);
