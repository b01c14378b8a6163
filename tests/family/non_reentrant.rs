//! The non-reentrant lock refuses its own holder.

use crate::support::*;

async fn its_holder_is_refused_at_once_and_keeps_the_lock(env: Env<Any>) -> Outcome {
    let lock = env.client(usual).await.get_non_reentrant_lock(NAME);
    let other = env.client(usual).await.get_non_reentrant_lock(NAME);
    lock.lock().await?;
    let message = assert_fails!(soon(lock.lock()).await, WouldDeadlock);
    assert!(message.contains(NAME), "{message}");
    assert_fails!(lock.try_lock().await, WouldDeadlock);
    assert_fails!(soon(lock.with_lock(async {})).await, WouldDeadlock);
    assert_eq!(lock.hold_count().await?, 1);
    let next = waiter(&other).await;
    lock.unlock().await?;
    gets_in(next).await?;
    assert_fails!(soon(lock.with_lock(lock.lock())).await?, WouldDeadlock);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Redis, Mysql, ZooKeeper]:
        its_holder_is_refused_at_once_and_keeps_the_lock;
}
