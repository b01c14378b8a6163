//! The group lock keeps the promises of every lock, for each of its values.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ferrisson::codec::StringCodec;
use ferrisson::{Client, Config, Error, RLock, Result};
use futures_util::future::try_join_all;
use harness::cluster_servers::ClusterServers;
use harness::eventually;
use harness::timing::{BRIEF, LEASE, LONG, WATCHDOG, assert_not_before, brisk, outlast};
use harness::wait::{cancel_after, soon, stays_pending};
use tokio::time::Instant;

use super::{connect, is_free, on_both, waiter};

/// Each letter is a value.
pub fn seats(client: &Client, letters: &str) -> RLock {
    let values = letters.chars().map(String::from);
    client.get_group_lock("seats", StringCodec, values).unwrap()
}

pub async fn excludes_by_value_and_wakes(one: &Client, other: &Client) -> Result<()> {
    let held = seats(one, "aba");
    held.lock().await?;
    seats(one, "b").lock().await?;
    assert_eq!((held.name(), held.hold_count().await?), ("seats", 1));
    assert_eq!(seats(one, "b").hold_count().await?, 2);
    assert!(!is_free(&seats(other, "bc")).await?);
    assert!(is_free(&seats(other, "cd")).await?);
    assert!(is_free(&other.get_group_lock("rooms", StringCodec, ["a"])?).await?);

    let mut waiting = waiter(&seats(other, "bc"));
    held.unlock().await?;
    assert!(is_free(&seats(other, "a")).await?);
    assert!(stays_pending(&mut waiting).await);
    seats(one, "b").unlock().await?;
    let guard = soon(waiting).await.unwrap();
    assert!(seats(one, "ac").is_locked().await?);
    guard.unlock().await?;
    assert!(!seats(one, "abc").is_locked().await?);
    Ok(())
}

#[tokio::test]
async fn it_excludes_by_value_and_wakes_its_waiters() -> Result<()> {
    on_both("values", async |url| {
        excludes_by_value_and_wakes(&connect(url).await?, &connect(url).await?).await
    })
    .await
}

#[tokio::test]
async fn it_works_on_a_cluster_with_a_mapper() -> Result<()> {
    let cluster = ClusterServers::start();
    let config = Config::new(cluster.url()).lock_watchdog_timeout(LONG);
    let config = config.name_mapper(|name| format!("shop:{name}:v1"));
    let one = Client::with_config(config.clone()).await?;
    assert_eq!(seats(&one, "ab").key(), "shop:seats:v1");
    excludes_by_value_and_wakes(&one, &Client::with_config(config).await?).await
}

#[tokio::test]
async fn each_value_has_a_lease_or_a_watchdog_of_its_own() -> Result<()> {
    on_both("leases", async |url| {
        let one = Client::with_config(brisk(Config::new(url))).await?;
        let other = connect(url).await?;
        let renewed = seats(&one, "a").acquire().await?;
        let start = Instant::now();
        seats(&one, "b").lock_with_lease(LEASE).await?;
        let successor = soon(seats(&other, "b").acquire()).await?;
        assert_not_before(start, LEASE);
        let late = seats(&one, "b").unlock().await;
        assert!(matches!(late, Err(Error::Lost { .. })), "{late:?}");

        outlast(WATCHDOG).await;
        assert!(renewed.is_held() && !is_free(&seats(&other, "a")).await?);
        assert!(seats(&other, "az").force_unlock().await?);
        soon(renewed.lost()).await;

        let start = Instant::now();
        successor.release_after(BRIEF).await?;
        soon(seats(&one, "b").acquire()).await?.unlock().await?;
        assert_not_before(start, BRIEF);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn overlapping_sets_neither_deadlock_nor_share_a_value() -> Result<()> {
    on_both("overlap", async |url| {
        let (clients, inside) = (
            [connect(url).await?, connect(url).await?],
            AtomicBool::new(false),
        );
        let work = async |(index, letters): (usize, &str)| {
            for _ in 0..10 {
                let guard = seats(&clients[index % 2], letters).acquire().await?;
                assert!(!inside.swap(true, SeqCst));
                tokio::task::yield_now().await;
                inside.store(false, SeqCst);
                guard.unlock().await?;
            }
            Ok::<_, Error>(())
        };
        let sets = ["ab", "bc", "ca", "cba", "ab"].into_iter().enumerate();
        soon(try_join_all(sets.map(work))).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_cancelled_acquisition_leaves_nothing() -> Result<()> {
    on_both("cancel", async |url| {
        let (lock, other) = (seats(&connect(url).await?, "abc"), connect(url).await?);
        for steps in 0..12 {
            drop(cancel_after(steps, lock.acquire()).await);
            eventually!(is_free(&seats(&other, "abc")).await?);
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_test_can_lose_it_in_memory_and_bad_arguments_are_refused() -> Result<()> {
    let client = connect("memory://").await?;
    let lock = seats(&client, "ab");
    let guard = lock.acquire().await?;
    assert!(client.memory().unwrap().lose(lock.key()));
    assert!(!guard.is_held());

    for (group, values) in [("", &["a"][..]), ("seats", &[])] {
        let made = client.get_group_lock(group, StringCodec, values);
        assert!(
            matches!(made, Err(Error::InvalidArgument { .. })),
            "{made:?}"
        );
    }
    Ok(())
}
