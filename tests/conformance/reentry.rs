//! Re-entry counts levels, and never shortens a hold.

use crate::support::*;

async fn each_level_needs_its_own_unlock(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let b = env.lock(usual).await;
    for level in 1..=3 {
        assert!(client.clone().get_lock(NAME).try_lock().await?);
        assert_eq!(client.get_lock(NAME).hold_count().await?, level);
    }
    for level in (0..3).rev() {
        assert!(!is_free(&b).await?);
        client.get_lock(NAME).unlock().await?;
        assert_eq!(client.get_lock(NAME).hold_count().await?, level);
    }
    assert!(is_free(&b).await?);
    Ok(())
}

async fn re_entry_goes_ahead_of_waiters_and_wakes_none(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    let mut next = waiter(&lock).await;
    soon(lock.lock()).await?;
    lock.unlock().await?;
    assert!(stays_pending(&mut next).await);
    lock.unlock().await?;
    gets_in(next).await
}

async fn a_hold_is_renewed_while_any_level_is_a_watchdog_level(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(brisk).await, env.client(usual).await);
    let names = ["lease inside", "lease released", "lease outside"];
    let locks = names.map(|name| a.get_lock(name));
    let [inside, released, outside] = &locks;
    inside.lock().await?;
    inside.lock_with_lease(BRIEF).await?;
    released.lock().await?;
    released.lock_with_lease(BRIEF).await?;
    released.unlock().await?;
    outside.lock_with_lease(LEASE).await?;
    outside.lock().await?;
    outlast(WATCHDOG).await;
    for (lock, name) in locks.iter().zip(names) {
        assert!(!is_free(&b.get_lock(name)).await?, "{name}");
        lock.unlock().await?;
    }
    inside.unlock().await?;
    passes_through(&b.get_lock(names[2])).await?;
    assert_lost!(outside.unlock().await, Expired);
    Ok(())
}

async fn an_inner_level_never_shortens_a_long_lease(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    a.lock_with_lease(LONG).await?;
    a.lock_with_lease(BRIEF).await?;
    a.lock().await?;
    sleep(WATCHDOG / 2).await;
    a.unlock().await?;
    a.unlock().await?;
    assert!(a.remain_time_to_live().await? > Some(LONG / 2));
    outlast(BRIEF).await;
    assert!(a.current_hold().unwrap().is_held());
    assert!(!is_free(&b).await?);
    Ok(a.unlock().await?)
}

async fn a_longer_inner_lease_lengthens_the_hold(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock_with_lease(LEASE).await?;
    a.lock_with_lease(LONG).await?;
    outlast(LEASE).await;
    assert!(!is_free(&b).await?);
    a.unlock().await?;
    Ok(a.unlock().await?)
}

shared_tests! {
    Any;
    [Memory, EngineKinds, Backends]:
        a_longer_inner_lease_lengthens_the_hold / NonReentrant;
    [Memory, EngineKinds, Backends, BackendKinds]:
        each_level_needs_its_own_unlock / NonReentrant,
        re_entry_goes_ahead_of_waiters_and_wakes_none / NonReentrant / Read,
        a_hold_is_renewed_while_any_level_is_a_watchdog_level / NonReentrant,
        an_inner_level_never_shortens_a_long_lease / NonReentrant;
}
