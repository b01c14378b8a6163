//! The keys, fields and messages that Redisson reads and writes.

use crate::support::*;

const CHANNEL: &str = "redisson_lock__channel:{orders}";
const JAVA_OWNER: &str = "0b1c7a52-3f0e-4c59-9d55-6f1f2f6a8e11:1";

/// The channels and payloads of what is published while `work` runs.
async fn published(
    env: &Env<Redis>,
    work: impl Future<Output = Outcome>,
) -> Outcome<Vec<(String, String)>> {
    let mut connection = env.server().admin();
    let mut listener = connection.as_pubsub();
    listener.psubscribe("*")?;
    work.await?;
    env.run(&["PUBLISH", "end", ""]);
    let mut messages = Vec::new();
    loop {
        let message = listener.get_message()?;
        match message.get_channel_name() {
            "end" => return Ok(messages),
            channel => messages.push((channel.to_owned(), message.get_payload()?)),
        }
    }
}

fn assert_ttl(env: &Env<Redis>, lease: Duration) {
    let left = Duration::from_millis(env.query(&["PTTL", NAME]));
    assert!(
        (lease - PATIENCE..=lease).contains(&left),
        "{left:?} of {lease:?}"
    );
}

async fn a_lock_is_a_hash_from_client_and_id_to_the_count(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let lock = client.get_lock(NAME);
    lock.lock().await?;
    assert_eq!(env.keys(), [NAME]);
    let (field, count) = env.owner_of(NAME);
    let (client_id, id) = field.split_once(':').unwrap();
    assert_eq!((client_id, count), (client.id(), 1));
    id.parse::<i64>()?;

    lock.lock().await?;
    let in_block = lock.with_lock(async { env.owner_of(NAME) }).await?;
    assert_eq!(in_block, (field.clone(), 3));
    assert_eq!(env.owner_of(NAME), (field.clone(), 2));
    lock.unlock().await?;
    assert_eq!(env.owner_of(NAME), (field, 1));
    lock.unlock().await?;
    assert_eq!(env.keys(), [""; 0]);
    Ok(())
}

async fn each_outermost_acquisition_has_a_new_field(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await.owned_by(Owner::from_id(424_242));
    let mut fields = std::collections::HashSet::new();
    for _ in 0..5 {
        lock.lock().await?;
        let (field, _) = env.owner_of(NAME);
        assert!(!field.ends_with(":424242"));
        assert!(fields.insert(field));
        lock.unlock().await?;
    }
    Ok(())
}

async fn the_hash_names_the_new_owner_after_a_hand_over(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    let first = lock.acquire().await?;
    let second = begun(lock.acquire_with_lease(LONG / 2)).await;
    let (old, _) = env.owner_of(NAME);
    first.unlock().await?;
    let second = soon(second).await?;
    let (new, count) = env.owner_of(NAME);
    assert_ne!(new, old);
    assert_eq!(count, 1);
    assert_ttl(&env, LONG / 2);
    Ok(second.unlock().await?)
}

async fn the_ttl_is_the_lease_or_the_watchdog_timeout(env: Env<Redis>) -> Outcome {
    let lock = Client::connect(&env.urls()[0]).await?.get_lock(NAME);
    let guard = lock.acquire().await?;
    assert_ttl(&env, Duration::from_secs(30));
    guard.unlock().await?;
    let guard = lock.acquire_with_lease(LONG).await?;
    assert_ttl(&env, LONG);
    guard.extend(LONG * 2).await?;
    assert_ttl(&env, LONG * 2);
    guard.release_after(LONG / 3).await?;
    assert_ttl(&env, LONG / 3);
    assert!(lock.force_unlock().await?);
    Ok(())
}

async fn only_a_final_or_forced_release_publishes_zero(env: Env<Redis>) -> Outcome {
    let (a, b) = env.rivals().await;
    let quiet = published(&env, async {
        assert!(!b.force_unlock().await?);
        a.lock().await?;
        a.lock().await?;
        assert!(!b.try_lock().await?);
        Ok(a.unlock().await?)
    });
    assert_eq!(quiet.await?, []);
    let zero = [(CHANNEL.to_owned(), "0".to_owned())];
    assert_eq!(
        published(&env, async { Ok(a.unlock().await?) }).await?,
        zero
    );
    let _forced = a.acquire().await?;
    assert_eq!(
        published(&env, async { Ok(b.force_unlock().await.map(drop)?) }).await?,
        zero
    );
    Ok(())
}

async fn a_lock_as_java_writes_it_is_respected_until_its_message(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    env.run(&["HSET", NAME, JAVA_OWNER, "2"]);
    assert_eq!(lock.remain_time_to_live().await?, Some(Duration::MAX));
    for payload in ["0", "1"] {
        env.run(&["HSET", NAME, JAVA_OWNER, "2"]);
        let mut next = waiter(&lock).await;
        eventually!(env.channels() == [CHANNEL]);
        env.run(&["PUBLISH", CHANNEL, payload]);
        assert!(stays_pending(&mut next).await, "a message is only a hint");
        assert_eq!(env.owner_of(NAME), (JAVA_OWNER.to_owned(), 2));
        assert_eq!(env.query::<i64>(&["PTTL", NAME]), -1);
        env.run(&["DEL", NAME]);
        env.run(&["PUBLISH", CHANNEL, payload]);
        gets_in(next).await?;
    }
    Ok(())
}

async fn the_token_is_a_counter_without_expiry_that_only_grants_raise(env: Env<Redis>) -> Outcome {
    const KEY: &str = "redisson_lock_token:{orders}";
    let client = env.client(usual).await;
    let lock = client.get_fenced_lock(NAME);
    let guard = lock.acquire().await?;
    let token = guard.token().unwrap();
    assert!(!is_free(&lock).await?);
    guard.extend(LONG * 2).await?;
    guard.unlock().await?;
    passes_through(&client.get_lock(NAME)).await?;
    assert_eq!(env.keys(), [KEY]);
    assert_eq!(env.query::<u64>(&["GET", KEY]), token);
    assert_eq!(env.query::<i64>(&["PTTL", KEY]), -1);

    // Past 2^53, where Lua's numbers skip odd values.
    env.run(&["SET", KEY, "9007199254740992"]);
    assert_eq!(lock.acquire().await?.token(), Some(9_007_199_254_740_993));
    Ok(())
}

async fn a_name_with_an_opening_brace_gets_no_more_braces(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    for (name, suffix) in [
        ("a", "{a}"),
        ("{t}x", "{t}x"),
        ("a{b", "a{b"),
        ("{}a", "{}a"),
        ("a}b", "{a}b}"),
    ] {
        let guard = client.get_fenced_lock(name).acquire().await?;
        let mut expected = [name.to_owned(), format!("redisson_lock_token:{suffix}")];
        expected.sort();
        assert_eq!(env.keys(), expected);
        let messages = published(&env, async { Ok(guard.unlock().await?) }).await?;
        assert_eq!(
            messages,
            [(format!("redisson_lock__channel:{suffix}"), "0".into())]
        );
        env.run(&["FLUSHALL"]);
    }
    Ok(())
}

on_redis!(
    a_lock_is_a_hash_from_client_and_id_to_the_count,
    each_outermost_acquisition_has_a_new_field,
    the_hash_names_the_new_owner_after_a_hand_over,
    the_ttl_is_the_lease_or_the_watchdog_timeout,
    only_a_final_or_forced_release_publishes_zero,
    a_lock_as_java_writes_it_is_respected_until_its_message,
    the_token_is_a_counter_without_expiry_that_only_grants_raise,
    a_name_with_an_opening_brace_gets_no_more_braces,
);
