//! Commands that run twice, run late, or whose reply never comes.

use crate::support::*;

async fn a_take_whose_reply_is_lost_counts_once(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_fenced_lock(NAME);
    let trap = tap.on_next("take", Fault::DropReply);
    soon(lock.lock()).await?;
    trap.answered().await;
    assert_eq!(env.owner_of(NAME).1, 1);
    let latest: u64 = env.query(&["GET", "redisson_lock_token:{orders}"]);
    assert_eq!(lock.current_hold().unwrap().token(), Some(latest));
    lock.unlock().await?;
    assert!(!env.query::<bool>(&["EXISTS", NAME]));
    Ok(())
}

async fn a_re_entry_whose_reply_is_lost_counts_once(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_lock(NAME);
    lock.lock().await?;
    let trap = tap.on_next("renew", Fault::DropReply);
    soon(lock.lock()).await?;
    trap.answered().await;
    assert_eq!(env.owner_of(NAME).1, 2);
    lock.unlock().await?;
    Ok(lock.unlock().await?)
}

async fn an_unlock_that_is_sent_again_releases_one_level(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_lock(NAME);
    for fault in [Fault::DropReply, Fault::DropRequest] {
        lock.lock().await?;
        lock.lock().await?;
        let traps = [tap.on_next("renew", fault), tap.on_next("release", fault)];
        soon(lock.unlock()).await?;
        assert_eq!(env.owner_of(NAME).1, 1);
        soon(lock.unlock()).await?;
        assert_eq!(env.keys(), [""; 0]);
        for trap in traps {
            trap.sprung().await;
        }
    }
    Ok(())
}

async fn a_hand_over_that_is_sent_again_has_one_winner(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_fenced_lock(NAME);
    for fault in [Fault::DropReply, Fault::DropRequest] {
        tap.forget();
        let trap = tap.on_next("pass", fault);
        // A holder that is slow to unlock ends the run of hand-overs, and releases instead.
        while tap.count("pass") == 0 {
            let first = lock.acquire().await?;
            let (token, second) = (first.token(), begun(lock.acquire()).await);
            let ((), second) = soon(async { tokio::try_join!(first.unlock(), second) }).await?;
            assert!(second.token() > token);
            assert_eq!(env.owner_of(NAME).1, 1);
            second.unlock().await?;
            assert!(!env.query::<bool>(&["EXISTS", NAME]));
        }
        trap.sprung().await;
    }
    Ok(())
}

async fn a_take_that_timed_out_but_ran_is_released(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(impatient).await;
    let lock = client.get_lock(NAME);
    let trap = tap.on_next("take", Fault::HoldReply);
    assert_fails!(soon(lock.try_lock()).await, Unavailable);
    trap.answered().await;
    assert_fails!(lock.unlock().await, NotHeld);
    passes_through(&env.lock(usual).await).await
}

async fn a_take_that_lands_after_its_undo_is_never_entered_or_renewed(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(|c| brisk(impatient(c))).await;
    let lock = client.get_lock(NAME);
    let late = tap.on_next("take", Fault::HoldRequest);
    assert_fails!(soon(lock.try_lock()).await, Unavailable);
    passes_through(&lock).await?;
    late.release().answered().await;
    let (ghost, _) = env.owner_of(NAME);
    soon(lock.lock()).await?;
    let (owner, count) = env.owner_of(NAME);
    assert_ne!(owner, ghost);
    assert_eq!(count, 1);
    Ok(lock.unlock().await?)
}

async fn a_grant_for_a_call_that_was_dropped_is_released(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let (a, b) = (client.get_lock(NAME), env.lock(usual).await);
    for fault in [Fault::HoldRequest, Fault::HoldReply] {
        let trap = tap.on_next("take", fault);
        let call = waiter(&a).await;
        trap.sprung().await;
        call.abort();
        assert!(call.await.is_err_and(|error| error.is_cancelled()));
        trap.release().answered().await;
        passes_through(&b).await?;
    }
    Ok(())
}

async fn the_last_unlock_after_a_dropped_re_entry_waits_for_the_release(
    env: Env<Redis>,
) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_lock(NAME);
    lock.lock().await?;
    let re_entry = tap.on_next("renew", Fault::HoldReply);
    let release = tap.on_next("release", Fault::HoldRequest);
    let dropped = begun(lock.lock()).await;
    re_entry.answered().await;
    drop(dropped);
    let mut unlock = begun(lock.unlock()).await;
    re_entry.release();
    release.sprung().await;
    assert!(stays_pending(&mut unlock).await, "it is still locked");
    release.release();
    soon(unlock).await?;
    assert!(!env.query::<bool>(&["EXISTS", NAME]));
    Ok(())
}

async fn a_late_release_does_not_touch_the_owners_next_hold(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(impatient).await;
    let lock = client.get_lock(NAME);
    lock.lock().await?;
    let (old, _) = env.owner_of(NAME);
    let late = tap.on_next("release", Fault::HoldRequest);
    let result = soon(lock.unlock()).await;
    assert!(
        matches!(result, Ok(()) | Err(Error::Unavailable { .. })),
        "{result:?}"
    );
    soon(lock.lock()).await?;
    let new = env.owner_of(NAME);
    assert_ne!(new.0, old);
    late.release().answered().await;
    assert_eq!(env.owner_of(NAME), new);
    Ok(lock.unlock().await?)
}

async fn a_late_count_does_not_keep_the_lock_past_its_last_unlock(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(impatient).await;
    let lock = client.get_lock(NAME);
    lock.lock().await?;
    let late = tap.on_next("renew", Fault::HoldRequest);
    soon(lock.lock()).await?;
    lock.unlock().await?;
    late.release().answered().await;
    lock.unlock().await?;
    assert_eq!(env.keys(), [""; 0]);
    Ok(())
}

async fn a_hold_whose_release_keeps_failing_is_not_renewed(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(brisk).await;
    let guard = client.get_lock(NAME).acquire().await?;
    for _ in 0..10_000 {
        tap.fail_next("release", "LOADING Redis is loading the dataset in memory");
    }
    drop(guard);
    passes_through(&env.lock(usual).await).await?;
    assert!(tap.count("release") > 1);
    Ok(())
}

async fn a_forced_unlock_is_never_sent_again(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let _forced = env.lock(usual).await.acquire().await?;
    let next = waiter(&env.lock(usual).await).await;
    tap.on_next("force", Fault::DropReply);
    assert_fails!(
        soon(client.get_lock(NAME).force_unlock()).await,
        Unavailable
    );
    gets_in(next).await?;
    assert_eq!(tap.count("force"), 1);
    Ok(())
}

on_redis!(
    a_take_whose_reply_is_lost_counts_once,
    a_re_entry_whose_reply_is_lost_counts_once,
    an_unlock_that_is_sent_again_releases_one_level,
    a_hand_over_that_is_sent_again_has_one_winner,
    a_take_that_timed_out_but_ran_is_released,
    a_take_that_lands_after_its_undo_is_never_entered_or_renewed,
    a_grant_for_a_call_that_was_dropped_is_released,
    the_last_unlock_after_a_dropped_re_entry_waits_for_the_release,
    a_late_release_does_not_touch_the_owners_next_hold,
    a_late_count_does_not_keep_the_lock_past_its_last_unlock,
    a_hold_whose_release_keeps_failing_is_not_renewed,
    a_forced_unlock_is_never_sent_again,
);
