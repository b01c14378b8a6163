//! Futures that share a task: `Owner::scope`, and the lending of a hold to a scope.

use std::future::pending;

use futures_util::future::try_join_all;
use tokio::sync::oneshot;

use crate::support::*;

async fn plain_visit(lock: &RLock, section: &Section) -> Result<(), Error> {
    lock.lock().await?;
    section.visit_during(sleep(TICK)).await;
    lock.unlock().await
}

/// Joins two blocks and two scopes, all of which want the lock.
async fn joined_visits(lock: &RLock, section: &Section) -> Result<(), Error> {
    let blocks = (0..2).map(|_| lock.with_lock(section.visit_during(sleep(TICK))));
    let scopes = (0..2).map(|_| Owner::scope(plain_visit(lock, section)));
    soon(async { tokio::try_join!(try_join_all(blocks), try_join_all(scopes)).map(drop) }).await
}

async fn joined_guards_take_turns(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let section = Section::default();
    let visits = (0..4).map(|_| async {
        let guard = lock.acquire().await?;
        section.visit_during(sleep(TICK)).await;
        guard.unlock().await
    });
    soon(try_join_all(visits)).await?;
    assert_eq!(section.visits(), 4);
    Ok(())
}

async fn joined_blocks_and_scopes_take_turns(env: Env<Any>) -> Outcome {
    let section = Section::default();
    joined_visits(&env.lock(usual).await, &section).await?;
    assert_eq!(section.visits(), 4);
    Ok(())
}

async fn joined_borrowers_take_turns_inside_an_outer_hold(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    a.with_lock(joined_visits(&a, &section)).await??;
    a.lock().await?;
    joined_visits(&a, &section).await?;
    assert_eq!(section.visits(), 8);
    assert_eq!(a.hold_count().await?, 1);
    assert!(!is_free(&b).await?);
    Ok(a.unlock().await?)
}

async fn a_scope_releases_its_watchdog_holds_when_it_ends(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let forgetful = Owner::scope(async {
        for name in [NAME, NAME, "other"] {
            a.get_lock(name).lock().await?;
        }
        is_free(&b.get_lock(NAME)).await
    });
    assert!(!forgetful.await?);
    passes_through(&b.get_lock(NAME)).await?;
    passes_through(&b.get_lock("other")).await
}

async fn a_scope_releases_its_holds_when_its_task_is_aborted(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let (enter, entered) = oneshot::channel();
    let holder = tokio::spawn(Owner::scope(async move {
        enter.send(a.lock().await).unwrap();
        pending::<()>().await
    }));
    entered.await??;
    let next = waiter(&b).await;
    holder.abort();
    gets_in(next).await
}

async fn a_borrower_unlocks_only_its_own_levels(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock().await?;
    let borrower = Owner::scope(async {
        assert_fails!(a.unlock().await, NotHeld);
        assert!(a.try_lock().await?);
        a.unlock().await?;
        assert_fails!(a.unlock().await, NotHeld);
        is_free(&b).await
    });
    assert!(!borrower.await?);
    Ok(a.unlock().await?)
}

async fn a_hold_is_lent_through_a_scope_that_never_took_it(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    assert!(Owner::scope(Owner::scope(lock.try_lock())).await?);
    eventually!(lock.hold_count().await? == 1);
    Ok(lock.unlock().await?)
}

async fn the_lender_waits_while_its_hold_is_lent(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    let (borrow, borrowed) = oneshot::channel();
    let (give_back, given_back) = oneshot::channel();
    let borrower = Owner::scope(async {
        lock.lock().await?;
        borrow.send(()).unwrap();
        given_back.await.unwrap();
        lock.unlock().await
    });
    let lender = async {
        borrowed.await.unwrap();
        assert!(!lock.try_lock().await?);
        let mut again = Box::pin(lock.lock());
        assert!(stays_pending(&mut again).await);
        give_back.send(()).unwrap();
        again.await
    };
    soon(async { tokio::try_join!(borrower, lender) }).await?;
    assert_eq!(lock.hold_count().await?, 2);
    lock.unlock().await?;
    Ok(lock.unlock().await?)
}

async fn a_borrower_keeps_the_lock_when_its_lender_unlocks(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock().await?;
    let (borrow, borrowed) = oneshot::channel();
    let (leave, left) = oneshot::channel();
    let borrower = a.with_lock(async {
        borrow.send(()).unwrap();
        left.await.unwrap();
        is_free(&b).await
    });
    let lender = async {
        borrowed.await.unwrap();
        a.unlock().await.map(|()| leave.send(()).unwrap())
    };
    let (was_free, ()) = soon(async { tokio::try_join!(borrower, lender) }).await?;
    assert!(!was_free?);
    assert!(is_free(&b).await?);
    Ok(())
}

async fn leased_levels_that_a_borrower_leaves_pass_to_the_lender(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock().await?;
    Owner::scope(a.lock_with_lease(LONG)).await?;
    assert_eq!(a.hold_count().await?, 2);
    a.unlock().await?;
    assert!(!is_free(&b).await?);
    a.unlock().await?;
    assert!(is_free(&b).await?);
    Ok(())
}

async fn a_spawned_scope_inherits_nothing(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let same = lock.clone();
    let block = lock.with_lock(async {
        tokio::spawn(Owner::scope(async move { same.try_lock().await })).await
    });
    assert!(!block.await???);
    Ok(())
}

async fn a_leased_level_passes_up_through_several_borrowers(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock().await?;
    a.with_lock(a.with_lock(a.lock_with_lease(LONG)))
        .await???;
    assert!(a.try_lock().await?);
    for _ in 0..3 {
        a.unlock().await?;
    }
    assert!(is_free(&b).await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds]:
        a_scope_releases_its_watchdog_holds_when_it_ends / NonReentrant,
        a_borrower_unlocks_only_its_own_levels / NonReentrant,
        a_hold_is_lent_through_a_scope_that_never_took_it / NonReentrant,
        the_lender_waits_while_its_hold_is_lent / NonReentrant / Read,
        a_borrower_keeps_the_lock_when_its_lender_unlocks / NonReentrant,
        leased_levels_that_a_borrower_leaves_pass_to_the_lender / NonReentrant,
        a_spawned_scope_inherits_nothing / Read,
        a_leased_level_passes_up_through_several_borrowers / NonReentrant;
    [Memory, Threads]:
        a_scope_releases_its_holds_when_its_task_is_aborted;
    [Memory, Threads, EngineKinds]:
        joined_guards_take_turns / Read,
        joined_blocks_and_scopes_take_turns / Read,
        joined_borrowers_take_turns_inside_an_outer_hold / NonReentrant / Read;
}
