//! The rate limiter.

use ferrisson::{RRateLimiter, RateDecision, RateType};

use crate::support::*;

async fn limiter(env: &Env<Any>) -> RRateLimiter {
    env.client(usual).await.get_rate_limiter(NAME)
}

async fn clients_share_an_overall_rate(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(limiter(&env), limiter(&env));
    assert!(a.try_set_rate(RateType::Overall, 5, LONG).await?);
    assert!(!b.try_set_rate(RateType::PerClient, 9, LEASE).await?);
    let config = b.get_config().await?.unwrap();
    assert_eq!(
        (config.rate_type, config.rate, config.interval),
        (RateType::Overall, 5, LONG)
    );
    a.acquire(3).await?;
    assert!(!b.try_acquire(3, GLANCE).await? && b.try_acquire(2, NO_WAIT).await?);
    assert_eq!(a.available_permits().await?, 0);
    b.set_rate(RateType::Overall, 2, LONG).await?;
    assert_eq!(a.available_permits().await?, 2);
    assert!(a.delete().await? && !b.delete().await?);
    Ok(())
}

async fn each_client_has_its_own_rate_if_so_set(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(limiter(&env), limiter(&env));
    a.set_rate(RateType::PerClient, 2, SLACK).await?;
    for limiter in [&a, &b] {
        assert!(limiter.try_acquire(2, NO_WAIT).await? && !limiter.try_acquire(1, NO_WAIT).await?);
    }
    assert!(a.delete().await?);
    Ok(())
}

async fn permits_return_one_interval_after_their_grant(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(limiter(&env), limiter(&env));
    a.set_rate(RateType::Overall, 3, BRIEF).await?;
    let start = Instant::now();
    let calls = (0..10).map(|call| [&a, &b][call % 2].acquire(1));
    soon(futures_util::future::try_join_all(calls)).await?;
    assert_not_before(start, BRIEF * 3);
    assert!(a.delete().await?);
    Ok(())
}

async fn what_can_never_be_granted_is_an_error(env: Env<Any>) -> Outcome {
    let limiter = limiter(&env).await;
    assert_eq!(limiter.get_config().await?, None);
    let message = assert_fails!(soon(limiter.acquire(1)).await, InvalidArgument);
    assert!(message.contains("try_set_rate"), "{message}");
    for (rate, interval) in [(0, LONG), (1, NO_WAIT), (1, Duration::MAX)] {
        assert_fails!(
            limiter.set_rate(RateType::Overall, rate, interval).await,
            InvalidArgument
        );
    }
    limiter.set_rate(RateType::Overall, 2, LONG).await?;
    assert_fails!(soon(limiter.acquire(3)).await, InvalidArgument);
    assert!(limiter.delete().await?);
    Ok(())
}

async fn an_update_keeps_the_permits_in_use(env: Env<Any>) -> Outcome {
    let limiter = limiter(&env).await;
    assert!(!limiter.update_rate(RateType::Overall, 5, LONG).await? && !limiter.is_exists().await?);
    for kind in [RateType::Overall, RateType::PerClient] {
        assert!(limiter.try_set_rate(kind, 10, LONG).await?);
        limiter.acquire(10).await?;
        for rate in [5, 5, 10] {
            assert!(limiter.update_rate(kind, rate, LONG).await?);
            assert!(!limiter.try_acquire(1, NO_WAIT).await?);
        }
        assert!(limiter.update_rate(kind, 12, LONG).await?);
        assert_eq!(limiter.available_permits().await?, 2);
        assert!(limiter.update_rate(kind, 12, BRIEF).await?);
        eventually!(limiter.available_permits().await? == 12);
        assert!(limiter.delete().await?);
    }
    Ok(())
}

async fn a_new_rate_reaches_the_waiter_of_another_client(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(limiter(&env), limiter(&env));
    a.set_rate(RateType::PerClient, 1, LONG).await?;
    b.acquire(1).await?;
    let mut waiting = Box::pin(b.acquire(1));
    assert!(stays_pending(&mut waiting).await);
    assert!(a.update_rate(RateType::PerClient, 5, LONG).await?);
    soon(waiting).await?;
    assert!(a.update_rate(RateType::PerClient, 3, LONG).await?);
    assert_eq!(b.available_permits().await?, 1);
    assert!(b.delete().await?);
    Ok(())
}

async fn released_permits_return_only_once(env: Env<Any>) -> Outcome {
    let limiter = limiter(&env).await;
    assert_fails!(limiter.release(1).await, InvalidArgument);
    limiter.set_rate(RateType::Overall, 10, LONG).await?;
    limiter.acquire(4).await?;
    limiter.acquire(4).await?;
    limiter.release(5).await?;
    assert_eq!(limiter.available_permits().await?, 7);
    limiter.release(2).await?;
    limiter.acquire(9).await?;
    assert!(!limiter.try_acquire(1, NO_WAIT).await?);
    limiter.release(u32::MAX).await?;
    assert_eq!(limiter.available_permits().await?, 10);
    assert!(limiter.delete().await?);
    Ok(())
}

async fn one_call_makes_a_limiter_that_expires_and_tells_when_to_retry(env: Env<Any>) -> Outcome {
    let limiter = limiter(&env).await;
    assert_fails!(
        limiter.try_acquire_with_rate(3, 2, LONG).await,
        InvalidArgument
    );
    assert!(!limiter.is_exists().await?);
    assert_eq!(
        limiter.try_acquire_with_rate(1, 2, LONG).await?,
        RateDecision::Granted
    );
    outlast(LEASE).await;
    let start = Instant::now();
    assert_eq!(
        limiter.try_acquire_with_rate(1, 9, LONG).await?,
        RateDecision::Granted
    );
    let retry_after = async |permits| match limiter.try_acquire_with_rate(permits, 9, LONG).await {
        Ok(RateDecision::RetryAfter(time)) => time,
        other => panic!("{other:?}"),
    };
    assert!(retry_after(1).await <= LONG - LEASE);
    let for_both = retry_after(2).await;
    assert!(for_both <= LONG && LONG <= for_both + start.elapsed() + TICK);
    assert!(limiter.delete().await?);

    assert_eq!(
        limiter.try_acquire_with_rate(1, 1, BRIEF).await?,
        RateDecision::Granted
    );
    eventually!(!limiter.is_exists().await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Redis]:
        permits_return_one_interval_after_their_grant,
        an_update_keeps_the_permits_in_use,
        a_new_rate_reaches_the_waiter_of_another_client,
        released_permits_return_only_once,
        what_can_never_be_granted_is_an_error;
    [Memory, Redis, Cluster]:
        clients_share_an_overall_rate,
        one_call_makes_a_limiter_that_expires_and_tells_when_to_retry,
        each_client_has_its_own_rate_if_so_set;
}
