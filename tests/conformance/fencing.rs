//! Tokens of `get_fenced_lock`.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::*;

async fn fenced(env: &Env<Any>) -> RLock {
    env.client(usual).await.get_fenced_lock(NAME)
}

async fn tokens_rise_however_a_hold_ends(env: Env<Any>) -> Outcome {
    let (a, b) = (fenced(&env).await, fenced(&env).await);
    let unlocked = a.acquire().await?;
    let mut tokens = vec![unlocked.token().unwrap()];
    unlocked.unlock().await?;
    let expired = b.acquire_with_lease(BRIEF).await?;
    let forced = soon(a.acquire()).await?;
    b.force_unlock().await?;
    let last = soon(b.acquire()).await?;
    tokens.extend([expired, forced, last].map(|guard| guard.token().unwrap()));
    assert!(tokens.is_sorted_by(|x, y| x < y), "{tokens:?}");
    Ok(())
}

async fn tokens_rise_in_the_order_of_grants_under_contention(env: Env<Any>) -> Outcome {
    let tokens = Arc::new(Mutex::new(Vec::new()));
    let mut workers = Vec::new();
    for lock in [fenced(&env).await, fenced(&env).await] {
        for _ in 0..4 {
            let (lock, tokens) = (lock.clone(), tokens.clone());
            workers.push(task(async move {
                for _ in 0..20 {
                    let guard = lock.acquire().await?;
                    tokens.lock().push(guard.token().unwrap());
                    guard.unlock().await?;
                }
                Ok(())
            }));
        }
    }
    all(workers).await?;
    let tokens = tokens.lock();
    assert_eq!(tokens.len(), 160);
    assert!(tokens.is_sorted_by(|x, y| x < y), "{tokens:?}");
    Ok(())
}

async fn a_token_stays_the_same_through_re_entry(env: Env<Any>) -> Outcome {
    let lock = fenced(&env).await;
    let token = || lock.current_hold().unwrap().token().unwrap();
    lock.lock().await?;
    let first = token();
    lock.lock().await?;
    assert_eq!(token(), first);
    assert_eq!(lock.with_lock(async { token() }).await?, first);
    lock.unlock().await?;
    assert_eq!(token(), first);
    lock.unlock().await?;
    assert!(lock.with_lock(async { token() }).await? > first);
    Ok(())
}

async fn fenced_and_unfenced_handles_share_one_lock(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (with, without) = (client.get_fenced_lock(NAME), client.get_lock(NAME));
    let first = without.acquire().await?;
    assert_eq!(first.token(), None);
    assert!(!is_free(&fenced(&env).await).await?);
    let (second, third) = (waiter(&with).await, waiter(&without).await);
    first.unlock().await?;
    let second = soon(second).await??;
    assert!(second.token().is_some());
    second.unlock().await?;
    assert_eq!(soon(third).await??.token(), None);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Backends]:
        a_token_stays_the_same_through_re_entry,
        fenced_and_unfenced_handles_share_one_lock;
    [Memory, Threads, Backends]:
        tokens_rise_in_the_order_of_grants_under_contention;
    [Memory, Backends, Sentinel, Cluster, Managed, RedLock5]:
        tokens_rise_however_a_hold_ends;
}
