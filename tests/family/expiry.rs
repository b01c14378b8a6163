//! The time to live of a whole synchronizer.

use std::time::SystemTime;

use ferrisson::RateType;

use crate::support::*;

/// `$make` makes the object and uses it, so that it has all its keys. The leak check shows that they all expire.
macro_rules! assert_expires {
    ($object:ident, $make:block) => {
        assert!(!$object.is_exists().await? && !$object.expire(LONG).await?);
        assert_eq!($object.remain_time_to_live().await?, None);
        $make
        assert!($object.is_exists().await? && !$object.clear_expire().await?);
        assert_fails!($object.expire(NO_WAIT).await, InvalidArgument);
        assert!(!$object.expire_if_set(LONG).await? && !$object.expire_if_greater(LONG).await?);
        assert!($object.expire_if_not_set(LONG).await? && !$object.expire_if_not_set(LONG).await?);
        assert!(!$object.expire_if_less(LONG * 2).await? && $object.expire_if_greater(LONG * 3).await?);
        assert!(!$object.expire_if_greater(LONG).await? && $object.expire_if_set(LONG * 2).await?);
        let left = $object.remain_time_to_live().await?.unwrap();
        assert!(LONG < left && left <= LONG * 2, "{left:?}");
        assert!($object.clear_expire().await?);
        assert_eq!($object.remain_time_to_live().await?, Some(Duration::MAX));
        assert!($object.expire_if_less(BRIEF).await?);
        eventually!(!$object.is_exists().await?);
        $make
        assert!($object.expire_at(SystemTime::UNIX_EPOCH + LONG).await?);
        assert!(!$object.is_exists().await?);
    };
}

async fn a_semaphore_expires(env: Env<Any>) -> Outcome {
    let semaphore = env.client(usual).await.get_semaphore(NAME);
    assert_expires!(semaphore, {
        assert!(semaphore.try_set_permits(2).await?);
    });
    Ok(())
}

async fn an_expirable_semaphore_expires_with_its_permits(env: Env<Any>) -> Outcome {
    let semaphore = env.client(usual).await.get_permit_expirable_semaphore(NAME);
    assert_expires!(semaphore, {
        assert!(semaphore.try_set_permits(2).await?);
        semaphore.acquire_with_lease(LONG).await?;
    });
    assert_eq!(semaphore.get_permits().await?, 0);
    Ok(())
}

async fn a_limiter_expires_with_its_grants(env: Env<Any>) -> Outcome {
    let limiter = env.client(usual).await.get_rate_limiter(NAME);
    assert_expires!(limiter, {
        assert!(limiter.try_set_rate(RateType::Overall, 2, LONG).await?);
        assert!(limiter.try_acquire(2, NO_WAIT).await?);
    });
    Ok(())
}

async fn a_release_can_leave_an_expired_semaphore_gone(env: Env<Any>) -> Outcome {
    let semaphore = env.client(usual).await.get_semaphore(NAME);
    assert!(semaphore.try_set_permits_with_ttl(1, SLACK).await?);
    assert!(!semaphore.try_set_permits_with_ttl(5, LONG).await?);
    assert!(semaphore.release_if_exists(2).await? && !semaphore.release_if_exists(0).await?);
    assert_eq!(semaphore.drain_permits().await?, 3);
    eventually!(!semaphore.is_exists().await?);
    assert!(!semaphore.release_if_exists(1).await? && !semaphore.is_exists().await?);
    Ok(())
}

async fn a_limiter_lives_while_it_is_used(env: Env<Any>) -> Outcome {
    let (limiter, kind) = (
        env.client(usual).await.get_rate_limiter(NAME),
        RateType::Overall,
    );
    assert_fails!(
        limiter.set_rate_with_keep_alive(kind, 1, LONG, BRIEF).await,
        InvalidArgument
    );
    assert!(
        limiter
            .try_set_rate_with_keep_alive(kind, 1, BRIEF, LONG)
            .await?
    );
    assert!(limiter.expire(LONG / 2).await? && limiter.try_acquire(1, NO_WAIT).await?);
    assert!(limiter.remain_time_to_live().await? > Some(LONG / 2));
    assert!(limiter.update_rate(kind, 1, LONG * 2).await?);
    assert_eq!(
        limiter.get_config().await?.unwrap().keep_alive,
        Some(LONG * 2)
    );
    limiter.set_rate(kind, 1, LONG).await?;
    assert_eq!(limiter.remain_time_to_live().await?, Some(Duration::MAX));
    limiter.acquire(1).await?;
    assert!(
        limiter
            .update_rate_with_keep_alive(kind, 1, BRIEF, BRIEF)
            .await?
    );
    eventually!(!limiter.is_exists().await?);
    Ok(())
}

async fn a_lock_gets_no_ttl_from_a_synchronizer_of_its_name(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let guard = client.get_lock(NAME).acquire().await?;
    assert_fails!(client.get_semaphore(NAME).expire(TICK).await, WrongType);
    assert_fails!(
        client.get_rate_limiter(NAME).clear_expire().await,
        WrongType
    );
    Ok(guard.unlock().await?)
}

shared_tests! {
    Any;
    [Memory, Redis]:
        a_semaphore_expires,
        a_release_can_leave_an_expired_semaphore_gone,
        a_limiter_lives_while_it_is_used;
    [Memory, Redis, Cluster]:
        an_expirable_semaphore_expires_with_its_permits,
        a_limiter_expires_with_its_grants;
}
on_redis!(a_lock_gets_no_ttl_from_a_synchronizer_of_its_name);
