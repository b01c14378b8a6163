//! A failover must neither bring back an item that a caller has had, nor lose one that was accepted.

use ferrisson::RQueue;
use ferrisson::codec::LongCodec;
use harness::wait::single_thread_runtime;

use super::replica::Replica;
use super::{cut_replication, kill_primary};
use crate::support::*;

/// Has the items 0 to 3, as its replicas do.
async fn filled(client: &Client) -> Outcome<RQueue<LongCodec>> {
    let queue = client.get_queue(NAME, LongCodec);
    queue.add_all(-1..4).await?;
    assert_eq!(soon(queue.take()).await?, -1);
    Ok(queue)
}

async fn assert_has_each_item_once(queue: &RQueue<LongCodec>) -> Outcome {
    let mut items = Vec::new();
    while let Some(item) = queue
        .poll_for(if items.len() < 4 {
            FAILOVER * 4
        } else {
            NO_WAIT
        })
        .await?
    {
        items.push(item);
    }
    assert_eq!(items, [0, 1, 2, 3]);
    Ok(())
}

async fn a_pop_that_a_failover_undoes_gives_no_item(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    let queue = filled(&env.client(usual).await.client).await?;
    cut_replication(&env);
    assert_fails!(queue.poll().await, NotReplicated);
    kill_primary(&env);
    assert_has_each_item_once(&queue).await
}

async fn an_offer_that_a_failover_could_lose_says_so(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(usual).await;
    let queue = client.get_queue(NAME, LongCodec);
    let delayed = client.get_delayed_queue(&queue);
    queue.offer(&1).await?;
    assert!(replica.has(NAME));
    replica.link.black_hole();
    let (at_once, later) = tokio::join!(queue.offer(&2), delayed.offer(&3, LONG));
    for outcome in [at_once, later] {
        let message = assert_fails!(outcome, OutcomeUnknown);
        assert!(message.contains("0 of 1 replicas"), "{message}");
    }
    delayed.destroy();
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn an_offer_waits_for_the_replicas_during_a_shutdown_too(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(|c| c.shutdown_grace(PATIENCE)).await;
    let queue = client.get_queue("jobs", LongCodec);
    let guard = client.get_lock(NAME).acquire().await?;
    let shutdown = begun(client.shutdown()).await;
    queue.offer(&1).await?;
    assert!(replica.has("jobs"));
    replica.link.black_hole();
    let message = assert_fails!(queue.offer(&2).await, OutcomeUnknown);
    assert!(message.contains("0 of 1 replicas"), "{message}");
    guard.unlock().await?;
    shutdown.await;
    env.run(&["DEL", "jobs"]);
    Ok(())
}

async fn queues_whose_names_differ_only_in_braces_each_get_their_item_back(
    env: Env<Redis>,
) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(usual).await;
    let [plain, tagged] = ["jobs", "{jobs}"].map(|name| client.get_queue(name, LongCodec));
    tokio::try_join!(plain.offer(&1), tagged.offer(&2))?;
    replica.link.black_hole();
    let (first, second) = tokio::join!(plain.poll(), tagged.poll());
    assert_fails!(first, NotReplicated);
    assert_fails!(second, NotReplicated);
    replica.link.heal();
    assert_eq!(
        (soon(plain.take()).await?, soon(tagged.take()).await?),
        (1, 2)
    );
    Ok(())
}

async fn an_idle_client_notices_a_new_replica_before_it_pops(env: Env<Redis>) -> Outcome {
    let queue = env.client(usual).await.get_queue(NAME, LongCodec);
    queue.add_all(0..4).await?;
    let replica = Replica::of(&env).await;
    // What a client knows of its server is good for a second.
    sleep(Duration::from_secs(1)).await;
    replica.link.black_hole();
    assert_fails!(queue.poll().await, NotReplicated);
    replica.link.heal();
    assert_has_each_item_once(&queue).await
}

async fn a_replica_that_lags_costs_no_item(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(|c| c.replica_timeout(BRIEF * 4)).await;
    let queue = filled(&client).await?;
    replica.link.black_hole();
    let mut batch = client.create_batch();
    batch.add(queue.poll_last());
    let (head, tail) = tokio::join!(queue.poll(), batch.execute());
    assert_fails!(head, NotReplicated);
    assert_fails!(tail, NotReplicated);
    replica.link.heal();
    eventually!(queue.size().await? == 4);
    assert_has_each_item_once(&queue).await?;
    assert!(!replica.has(NAME));
    Ok(())
}

async fn a_shutdown_puts_back_what_the_replicas_have_yet_to_confirm(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(|c| c.replica_timeout(PATIENCE)).await;
    let queue = filled(&client).await?;
    replica.link.black_hole();
    let mut batch = client.create_batch();
    (0..3).for_each(|_| drop(batch.add(queue.poll_last())));
    let (take, polls) = (begun(queue.take()).await, begun(batch.execute()).await);
    let stored = || env.server().insist::<Vec<i64>>(&["SORT", NAME]);
    eventually!(stored().is_empty());
    let (take, polls, ()) = tokio::join!(take, polls, client.shutdown());
    assert!(take.is_err() && polls.is_err());
    assert_eq!(stored(), [0, 1, 2, 3]);
    env.run(&["DEL", NAME]);
    Ok(())
}

async fn the_last_handle_puts_back_what_the_replicas_have_yet_to_confirm(
    env: Env<Redis>,
) -> Outcome {
    let replica = Replica::of(&env).await;
    let config = Config::new(env.server().url()).replica_timeout(PATIENCE);
    let stored = || env.server().insist::<Vec<i64>>(&["SORT", NAME]);
    // The drop blocks the only thread of this runtime.
    let program = || {
        single_thread_runtime().block_on(async {
            let queue = filled(&Client::with_config(config).await?).await?;
            replica.link.black_hole();
            let _take = begun(queue.take()).await;
            eventually!(stored() == [1, 2, 3]);
            Outcome::Ok(())
        })
    };
    std::thread::scope(|scope| scope.spawn(program).join().unwrap())?;
    assert_eq!(stored(), [0, 1, 2, 3]);
    env.run(&["DEL", NAME]);
    Ok(())
}

on_own_deployments!(a_pop_that_a_failover_undoes_gives_no_item);
on_redis!(
    an_offer_that_a_failover_could_lose_says_so,
    an_offer_waits_for_the_replicas_during_a_shutdown_too,
    queues_whose_names_differ_only_in_braces_each_get_their_item_back,
    an_idle_client_notices_a_new_replica_before_it_pops,
    a_replica_that_lags_costs_no_item,
    a_shutdown_puts_back_what_the_replicas_have_yet_to_confirm,
    the_last_handle_puts_back_what_the_replicas_have_yet_to_confirm
);
