//! The count-down latch.

use ferrisson::RCountDownLatch;
use futures_util::future::try_join_all;

use crate::support::*;

async fn latch(env: &Env<Any>) -> RCountDownLatch {
    env.client(usual).await.get_count_down_latch(NAME)
}

async fn the_last_count_down_frees_all_waiters(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(latch(&env), latch(&env));
    assert!(a.try_set_count(2).await? && !b.try_set_count(5).await?);
    let mut waiters = Box::pin(try_join_all([&a, &b, &a, &b, &b].map(|it| it.wait())));
    a.count_down().await?;
    assert!(stays_pending(&mut waiters).await);
    assert!(!b.wait_for(GLANCE).await?);
    assert_eq!(b.get_count().await?, 1);
    b.count_down().await?;
    // Sooner than a waiter asks by itself.
    timeout(SLACK * 3 / 4, waiters).await??;
    Ok(())
}

async fn a_latch_that_is_not_set_is_open(env: Env<Any>) -> Outcome {
    let latch = latch(&env).await;
    latch.count_down().await?;
    assert!(latch.wait_for(NO_WAIT).await? && !latch.delete().await?);
    assert_eq!(latch.get_count().await?, 0);
    assert_fails!(latch.try_set_count(0).await, InvalidArgument);
    assert!(!latch.is_exists().await?);
    assert!(latch.try_set_count(3).await? && latch.is_exists().await?);
    let mut waiting = Box::pin(latch.wait());
    assert!(stays_pending(&mut waiting).await);
    assert!(latch.delete().await?);
    Ok(soon(waiting).await?)
}

async fn a_latch_with_a_hash_tag_wakes_its_waiters(env: Env<Any>) -> Outcome {
    let latch = env.client(usual).await.get_count_down_latch("{shop}ready");
    assert!(latch.try_set_count(1).await?);
    let mut waiting = Box::pin(latch.wait());
    assert!(timeout(BRIEF, &mut waiting).await.is_err());
    latch.count_down().await?;
    // Sooner than a waiter asks by itself.
    Ok(timeout(SLACK * 3 / 4, waiting).await??)
}

shared_tests! {
    Any;
    [Memory, Redis, Cluster]:
        the_last_count_down_frees_all_waiters,
        a_latch_with_a_hash_tag_wakes_its_waiters,
        a_latch_that_is_not_set_is_open;
}
