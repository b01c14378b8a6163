//! Fencing tokens rise although the server forgets its counter.

use crate::support::*;

const COUNTER: &str = "redisson_lock_token:{orders}";

async fn draw(lock: &RLock) -> Outcome<u64> {
    let guard = soon(lock.acquire()).await?;
    let token = guard.token().unwrap();
    guard.unlock().await?;
    Ok(token)
}

fn server_clock(env: &Env<Redis>) -> u64 {
    let (seconds, micros): (u64, u64) = env.query(&["TIME"]);
    seconds * 1_000_000 + micros
}

async fn tokens_rise_across_an_empty_restart_and_an_old_snapshot(env: Env<Redis>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let mut tokens = vec![draw(&lock).await?, draw(&lock).await?];
    env.server().restart();
    assert_eq!(env.keys(), [""; 0]);
    let saved = draw(&lock).await?;
    env.run(&["SAVE"]);
    tokens.extend([saved, draw(&lock).await?, draw(&lock).await?]);
    env.server().restart();
    assert_eq!(env.query::<u64>(&["GET", COUNTER]), saved);
    tokens.push(draw(&lock).await?);
    assert!(tokens.is_sorted_by(|x, y| x < y), "{tokens:?}");
    Ok(())
}

async fn a_grant_a_hand_over_and_a_re_entry_each_read_the_clock(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let (plain, fenced) = (client.get_lock(NAME), client.get_fenced_lock(NAME));
    let forget = || {
        env.run(&["SET", COUNTER, "7"]);
        server_clock(&env)
    };
    let assert_drawn_since = |before: u64, token: Option<u64>| {
        let token = token.unwrap();
        assert!((before..=server_clock(&env)).contains(&token), "{token}");
        assert_eq!(env.query::<String>(&["GET", COUNTER]), token.to_string());
    };

    let before = forget();
    let guard = fenced.acquire().await?;
    assert_drawn_since(before, guard.token());

    let next = waiter(&fenced).await;
    let before = forget();
    guard.unlock().await?;
    let guard = soon(next).await??;
    assert_drawn_since(before, guard.token());
    guard.unlock().await?;

    plain.lock().await?;
    let before = forget();
    fenced.lock().await?;
    assert_drawn_since(before, fenced.current_hold().unwrap().token());
    fenced.unlock().await?;
    Ok(plain.unlock().await?)
}

async fn a_user_who_may_not_read_the_clock_is_told_the_permission(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    env.run(&["ACL", "SETUSER", "default", "-time"]);
    let client = env.client(usual).await;
    let (plain, fenced) = (client.get_lock(NAME), client.get_fenced_lock(NAME));
    let message = assert_fails!(soon(fenced.acquire()).await, Config);
    assert!(message.contains("+time"), "{message}");
    assert_eq!(env.server().calls("hset"), 0);
    assert_eq!(env.keys(), [""; 0]);

    // A hand-over that fails for it still frees the lock.
    let guard = plain.acquire().await?;
    let next = waiter(&fenced).await;
    guard.unlock().await?;
    let message = assert_fails!(soon(next).await?, Config);
    assert!(message.contains("+time"), "{message}");
    eventually!(env.keys().is_empty());
    Ok(())
}

on_redis!(
    tokens_rise_across_an_empty_restart_and_an_old_snapshot,
    a_grant_a_hand_over_and_a_re_entry_each_read_the_clock,
    a_user_who_may_not_read_the_clock_is_told_the_permission,
);
