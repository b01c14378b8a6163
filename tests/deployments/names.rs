//! Name mappers, and names whose keys would fall into several slots.

use super::assert_wakes;
use crate::support::*;

/// With Redisson's rule for braces, their channel and counter hash to another slot than the lock.
const SPLIT: [&str; 3] = ["a{b", "{}a", "a}b"];

async fn a_mapped_name_is_the_lock_of_its_key(env: Env<Any>) -> Outcome {
    let prefixed = env.lock(|c| c.name_prefix("shop:")).await;
    let shouted = env.lock(|c| c.name_mapper(str::to_uppercase)).await;
    let unmapped = env.client(usual).await;
    for (lock, key) in [(prefixed, "shop:orders"), (shouted, "ORDERS")] {
        assert_eq!((lock.name(), lock.key()), (NAME, key));
        let guard = lock.acquire().await?;
        assert!(is_free(&unmapped.get_lock(NAME)).await?);
        guard.unlock().await?;
        assert_wakes(&lock, &unmapped.get_lock(key)).await?;
    }
    Ok(())
}

async fn companions_are_derived_from_the_mapped_name(env: Env<Redis>) -> Outcome {
    let tune = |c: Config| c.name_prefix("shop:");
    let lock = env.client(tune).await.get_fenced_lock(NAME);
    let guard = lock.acquire().await?;
    let next = waiter(&env.lock(tune).await).await;
    assert_eq!(
        env.keys(),
        ["redisson_lock_token:{shop:orders}", "shop:orders"]
    );
    eventually!(env.channels() == ["redisson_lock__channel:{shop:orders}"]);
    drop(guard);
    gets_in(next).await
}

async fn names_that_map_to_one_key_are_one_lock(env: Env<Redis>) -> Outcome {
    let client = env.client(|c| c.name_mapper(str::to_lowercase)).await;
    assert_wakes(&client.get_lock("Orders"), &client.get_lock("ORDERS")).await
}

async fn a_name_that_maps_to_nothing_or_too_much_is_refused(env: Env<Redis>) -> Outcome {
    for length in [0, 1 << 20] {
        let lock = env.lock(|c| c.name_mapper(move |_| "n".repeat(length)));
        assert_fails!(lock.await.try_lock().await, InvalidArgument);
    }
    Ok(())
}

async fn a_cluster_refuses_a_split_name_before_any_write(env: Env<Cluster>) -> Outcome {
    for prefix in ["", "shop:"] {
        let tune = |c: Config| c.name_prefix(prefix);
        let (a, b) = (env.client(tune).await, env.client(tune).await);
        let scripts = env.scripts_run();
        for name in SPLIT {
            for lock in [a.get_lock(name), a.get_fenced_lock(name)] {
                let message = assert_fails!(soon(lock.lock()).await, InvalidArgument);
                assert!(
                    message.contains(name) && message.contains("slot"),
                    "{message}"
                );
            }
        }
        assert_eq!(env.scripts_run(), scripts);
        for name in ["a", "{a}b"] {
            assert_wakes(&a.get_fenced_lock(name), &b.get_fenced_lock(name)).await?;
        }
    }
    Ok(())
}

async fn a_prefix_with_a_hash_tag_makes_every_name_fit(env: Env<Cluster>) -> Outcome {
    let tune = |c: Config| c.name_prefix("{shop}:");
    let (a, b) = (env.client(tune).await, env.client(tune).await);
    for name in SPLIT {
        assert_wakes(&a.get_fenced_lock(name), &b.get_fenced_lock(name)).await?;
    }
    Ok(())
}

async fn a_proxy_refuses_a_split_name_only_with_fencing(env: Env<Managed>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    for name in SPLIT {
        let message = assert_fails!(soon(a.get_fenced_lock(name).lock()).await, InvalidArgument);
        assert!(message.contains("slot"), "{message}");
        assert_eq!(env.redis.keys(), [""; 0]);
        assert_wakes(&a.get_lock(name), &b.get_lock(name)).await?;
    }
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Backends, Cluster]:
        a_mapped_name_is_the_lock_of_its_key;
}
on_redis!(
    companions_are_derived_from_the_mapped_name,
    names_that_map_to_one_key_are_one_lock,
    a_name_that_maps_to_nothing_or_too_much_is_refused,
);
stamp!(
    on_cluster,
    Cluster,
    Real,
    a_cluster_refuses_a_split_name_before_any_write,
    a_prefix_with_a_hash_tag_makes_every_name_fit,
);
stamp!(
    on_managed,
    Managed,
    Real,
    a_proxy_refuses_a_split_name_only_with_fencing
);
