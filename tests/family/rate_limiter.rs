//! The rate limiter.

use ferrisson::{RRateLimiter, RateType};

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

shared_tests! {
    Any;
    [Memory, Redis]:
        permits_return_one_interval_after_their_grant,
        what_can_never_be_granted_is_an_error;
    [Memory, Redis, Cluster]:
        clients_share_an_overall_rate,
        each_client_has_its_own_rate_if_so_set;
}
