//! A client's memory during an outage.

use tokio::runtime::Handle;

use crate::support::*;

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

on_redis!(calls_that_gave_up_do_not_pile_up_while_the_server_is_away,);
