//! A link whose round trip is a good part of the response timeout.

use crate::support::*;

/// Each reply is in time, but connecting takes more round trips than fit in one response timeout.
async fn a_client_reconnects_over_a_slow_link(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(impatient).await;
    let lock = client.get_lock(NAME);
    passes_through(&lock).await?;
    proxy.delay(RESPONSE / 5);
    proxy.cut();
    let held = env.lock(usual).await.acquire().await?;
    let next = task(async move { Ok(lock.acquire().await?.unlock().await?) });
    held.unlock().await?;
    soon(next).await??;
    proxy.heal();
    Ok(())
}

// A mixed quorum is left out: its MySQL and ZooKeeper members need more round trips than fit in their time to vote.
shared_tests! {
    AnyServer;
    [Backends, Sentinel, Cluster, Managed]:
        a_client_reconnects_over_a_slow_link;
}
