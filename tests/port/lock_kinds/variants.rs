//! The spin lock, the non-reentrant fair lock, and a look at a fenced lock's token.

use std::time::Duration;

use ferrisson::{Client, Error, RedLock, Result};
use harness::eventually;
use harness::redis_server::RedisServer;
use harness::wait::{soon, stays_pending};
use tokio::time::Instant;

use super::{connect, is_free, on_both, waiter};

#[tokio::test]
async fn a_spin_lock_is_the_ordinary_lock_of_its_name() -> Result<()> {
    on_both("spin", async |url| {
        let (one, other) = (connect(url).await?, connect(url).await?);
        one.get_spin_lock("orders").lock().await?;
        assert!(one.get_lock("orders").try_lock().await?);
        assert!(!is_free(&other.get_lock("orders")).await?);
        let mut waiting = waiter(&other.get_spin_lock("orders"));
        one.get_spin_lock("orders").unlock().await?;
        assert!(stays_pending(&mut waiting).await);
        one.get_lock("orders").unlock().await?;
        soon(waiting).await.unwrap().unlock().await
    })
    .await
}

#[tokio::test]
async fn the_waiters_of_a_spin_lock_share_one_poll_even_behind_an_ordinary_waiter() -> Result<()> {
    let server = RedisServer::start();
    let (one, other) = (connect(&server.url()).await?, connect(&server.url()).await?);
    one.get_lock("orders").lock().await?;
    let first = waiter(&other.get_lock("orders"));
    eventually!(one.lock_status("orders").await?.waiters == Some(1));

    let (start, before) = (Instant::now(), server.calls("evalsha"));
    let spinning = [(); 20].map(|()| waiter(&other.get_spin_lock("orders")));
    eventually!(server.calls("evalsha") >= before + 8);
    assert!(start.elapsed() >= Duration::from_millis(400));

    server.insist::<()>(&["DEL", "orders"]);
    drop(soon(first).await.unwrap());
    for waiting in spinning {
        drop(soon(waiting).await.unwrap());
    }
    Ok(())
}

#[tokio::test]
async fn a_non_reentrant_fair_lock_refuses_its_holder_and_keeps_the_order() -> Result<()> {
    on_both("fair", async |url| {
        let (one, other) = (connect(url).await?, connect(url).await?);
        let lock = one.get_non_reentrant_fair_lock("turns");
        lock.lock().await?;
        let again = lock.try_lock().await;
        assert!(
            matches!(again, Err(Error::WouldDeadlock { .. })),
            "{again:?}"
        );

        let first = waiter(&other.get_fair_lock("turns"));
        eventually!(one.lock_status("turns").await?.waiters == Some(1));
        let mut second = waiter(&lock);
        eventually!(one.lock_status("turns").await?.waiters == Some(2));
        lock.unlock().await?;
        let guard = soon(first).await.unwrap();
        assert!(stays_pending(&mut second).await);
        guard.unlock().await?;
        soon(second).await.unwrap().unlock().await
    })
    .await
}

async fn shows_the_last_token(holder: Client, observer: Client) -> Result<()> {
    let observed = observer.get_fenced_lock("ledger");
    assert_eq!(observed.get_token().await?, None);
    for _ in 0..2 {
        let guard = holder.get_fenced_lock("ledger").acquire().await?;
        let token = Some(guard.token().unwrap());
        assert_eq!(observed.get_token().await?, token);
        guard.unlock().await?;
        assert_eq!(observed.get_token().await?, token);
    }
    let unfenced = observer.get_lock("ledger").get_token().await;
    assert!(
        matches!(unfenced, Err(Error::InvalidArgument { .. })),
        "{unfenced:?}"
    );
    Ok(())
}

#[tokio::test]
async fn anyone_can_read_the_last_token() -> Result<()> {
    on_both("token", async |url| {
        shows_the_last_token(connect(url).await?, connect(url).await?).await
    })
    .await?;
    let urls = ["a", "b", "c"].map(|it| format!("memory://lock-kinds-token-{it}"));
    shows_the_last_token(
        RedLock::connect(&urls).await?,
        RedLock::connect(&urls).await?,
    )
    .await
}
