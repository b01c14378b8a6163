//! A server that runs out of memory, and a client that must not.

use tokio::runtime::Handle;

use crate::support::*;

const WARNING: &str = "the server may evict locks";

fn limit_memory(env: &Env<Redis>, bytes: &str, policy: &str) {
    env.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
    env.run(&["CONFIG", "SET", "maxmemory", bytes]);
}

async fn an_evicting_policy_is_warned_of_once(env: Env<Redis>) -> Outcome {
    events::record();
    let server = env.server().address();
    let earlier = events::warnings_about(server, WARNING);
    let settings = [
        ("0", "volatile-lru", 0),
        ("64mb", "noeviction", 0),
        ("64mb", "volatile-lru", 1),
    ];
    for (bytes, policy, warnings) in settings {
        limit_memory(&env, bytes, policy);
        let lock = env.lock(usual).await;
        passes_through(&lock).await?;
        env.run(&["CLIENT", "KILL", "TYPE", "normal"]);
        passes_through(&lock).await?;
        assert_eq!(events::warnings_about(server, WARNING) - earlier, warnings);
    }
    Ok(())
}

async fn an_evicted_lock_is_lost_and_not_made_again(env: Env<Redis>) -> Outcome {
    let guard = env.lock(brisk).await.acquire().await?;
    limit_memory(&env, "1", "volatile-lru");
    eventually!(env.server().says(&["INFO", "stats"], "evicted_keys:1"));
    limit_memory(&env, "0", "volatile-lru");
    soon(guard.lost()).await;
    assert_eq!(env.keys(), [""; 0]);
    let second = env.lock(usual).await.acquire().await?;
    assert_lost!(guard.unlock().await, Removed);
    Ok(second.unlock().await?)
}

async fn calls_that_gave_up_do_not_pile_up_while_the_server_is_away(env: Env<Redis>) -> Outcome {
    const WORKERS: usize = 100;
    const CALLS: usize = 5_000;
    let (client, tap) = env.tapped(|c| brisk(impatient(c))).await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let idle_tasks = tasks();
    for outage in [Proxy::refuse, Proxy::black_hole] {
        outage(&tap);
        let worker = |worker| {
            let client = client.clone();
            task(async move {
                for call in 0..CALLS / WORKERS {
                    let lock = client.get_lock(format!("{worker}/{call}"));
                    assert!(timeout(TICK, lock.acquire()).await.is_err());
                }
                Ok(())
            })
        };
        all((0..WORKERS).map(worker).collect()).await?;
        eventually!(names_in(&client) == 0, "{client:?}");
        eventually!(tasks() <= idle_tasks, "{} tasks", tasks());

        tap.cut();
        tap.heal();
        passes_through(&client.get_lock(NAME)).await?;
        assert_eq!(tap.count("take"), 1);
        assert!(tap.count("release") <= 1);
        tap.forget();
    }
    Ok(())
}

on_redis!(
    an_evicting_policy_is_warned_of_once,
    an_evicted_lock_is_lost_and_not_made_again,
    calls_that_gave_up_do_not_pile_up_while_the_server_is_away,
);
