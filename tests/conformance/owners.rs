//! Who owns a plain hold: a task, a thread, or an explicit `Owner`.

use tokio::runtime::Handle;
use tokio::task::yield_now;

use crate::support::*;

async fn another_task_can_neither_enter_nor_unlock(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    let same = lock.clone();
    let other = task(async move {
        assert!(!same.try_lock().await?);
        assert!(!same.is_held_by_current_task().await?);
        assert_fails!(same.unlock().await, NotHeld);
        Ok(())
    });
    other.await??;
    Ok(lock.unlock().await?)
}

async fn a_task_keeps_its_hold_across_awaits(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    for _ in 0..20 {
        tokio::spawn(yield_now()).await?;
        assert!(lock.current_hold().is_some());
    }
    Ok(lock.unlock().await?)
}

async fn the_owner_is_the_task_that_first_polls_the_call(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = b.acquire().await?;
    let same = a.clone();
    let call = begun(async move { same.lock().await }).await;
    let elsewhere = tokio::spawn(call);
    guard.unlock().await?;
    soon(elsewhere).await??;
    Ok(a.unlock().await?)
}

async fn without_a_task_the_thread_is_the_owner(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let runtime = Handle::current();
    off_runtime(move || {
        runtime.block_on(lock.lock())?;
        assert!(runtime.block_on(lock.try_lock())?);
        let other = || runtime.block_on(lock.try_lock());
        assert!(!std::thread::scope(|scope| scope
            .spawn(other)
            .join()
            .unwrap())?);
        runtime.block_on(lock.unlock())?;
        Ok(runtime.block_on(lock.unlock())?)
    })
    .await
}

async fn an_explicit_owner_holds_across_tasks(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let owned = lock.owned_by(Owner::new());
    owned.lock().await?;
    assert!(!lock.try_lock().await?);
    assert!(!lock.owned_by(Owner::new()).try_lock().await?);
    let elsewhere = task(async move {
        assert!(owned.try_lock().await?);
        assert_eq!(owned.hold_count().await?, 2);
        owned.unlock().await?;
        Ok(owned.unlock().await?)
    });
    elsewhere.await??;
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn equal_ids_are_one_owner_within_a_client_only(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for id in [0, 1, -1, i64::MIN, i64::MAX] {
        a.owned_by(Owner::from_id(id)).lock().await?;
        assert!(!a.owned_by(Owner::from_id(id ^ 1)).try_lock().await?);
        assert!(!b.owned_by(Owner::from_id(id)).try_lock().await?);
        assert_fails!(b.owned_by(Owner::from_id(id)).unlock().await, NotHeld);
        a.owned_by(Owner::from_id(id)).unlock().await?;
    }
    Ok(())
}

async fn blocks_re_enter_an_explicit_owner_and_guards_ignore_it(env: Env<Any>) -> Outcome {
    let owned = env.lock(usual).await.owned_by(Owner::new());
    owned.lock().await?;
    assert_eq!(
        owned.try_with_lock(NO_WAIT, None, async { 7 }).await?,
        Some(7)
    );
    assert!(!is_free(&owned).await?);
    assert_eq!(owned.hold_count().await?, 1);
    Ok(owned.unlock().await?)
}

async fn a_lock_beside_a_pending_one_of_its_owner_is_refused(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = b.acquire().await?;
    let first = begun(a.lock()).await;
    let message = assert_fails!(soon(a.lock()).await, SharedOwner);
    for cure in ["with_lock", "Owner::scope"] {
        assert!(message.contains(cure), "{message}");
    }
    guard.unlock().await?;
    soon(first).await?;
    assert_eq!(a.hold_count().await?, 1);
    Ok(a.unlock().await?)
}

async fn one_owner_may_wait_for_two_names_at_once(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (x, y) = (client.get_lock("x"), client.get_lock("y"));
    tokio::try_join!(x.lock(), y.lock())?;
    tokio::try_join!(x.unlock(), y.unlock())?;
    assert!(client.held_locks().is_empty());
    Ok(())
}

shared_tests! {
    Any;
    [Memory]:
        one_owner_may_wait_for_two_names_at_once;
    [Memory, EngineKinds]:
        another_task_can_neither_enter_nor_unlock / Read,
        the_owner_is_the_task_that_first_polls_the_call,
        an_explicit_owner_holds_across_tasks / NonReentrant / Read,
        blocks_re_enter_an_explicit_owner_and_guards_ignore_it / NonReentrant / Read,
        a_lock_beside_a_pending_one_of_its_owner_is_refused;
    [Memory, Threads]:
        a_task_keeps_its_hold_across_awaits;
    [Memory, EngineKinds, Backends]:
        equal_ids_are_one_owner_within_a_client_only / Read;
    [Memory, Threads, EngineKinds]:
        without_a_task_the_thread_is_the_owner / NonReentrant / Read;
}
