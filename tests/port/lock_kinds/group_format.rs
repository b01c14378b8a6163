//! What a group lock does to its key on Redis.

use ferrisson::{Client, Config, Error, Result};
use harness::eventually;
use harness::redis_server::RedisServer;

use super::group::{excludes_by_value_and_wakes, seats};
use super::{connect, is_free};

#[tokio::test]
async fn the_entries_of_dead_holders_are_swept_and_live_ones_stay() -> Result<()> {
    let server = RedisServer::start();
    let client = connect(&server.url()).await?;
    let live = seats(&client, "a").acquire().await?;
    for number in 0..50 {
        let digest = format!("{number:022}");
        let [count, expiry] =
            ["lock_count", "expire_time"].map(|it| format!("{digest}:dead:1:{it}"));
        server.insist::<()>(&["HSET", "seats", &count, "1", &expiry, "1000"]);
        // Java leaves the other two fields when it takes a value over and releases it.
        if number % 2 == 0 {
            server.insist::<()>(&["HSET", "seats", &digest, "dead:1"]);
        }
    }
    let size = || server.insist::<usize>(&["HLEN", "seats"]);
    let other = seats(&client, "bcdefghi");
    eventually!(is_free(&other).await? && size() == 3);
    live.unlock().await?;
    assert_eq!(size(), 0);
    Ok(())
}

#[tokio::test]
async fn other_data_is_left_alone() -> Result<()> {
    let server = RedisServer::start();
    let lock = seats(&connect(&server.url()).await?, "ab");
    for command in [&["SET", "seats", "x"][..], &["HSET", "seats", "row", "7"]] {
        server.insist::<()>(command);
        for _ in ["with no TTL", "with one"] {
            let before: Vec<u8> = server.insist(&["DUMP", "seats"]);
            for outcome in [lock.try_lock().await, lock.force_unlock().await] {
                assert!(
                    matches!(outcome, Err(Error::WrongType { .. })),
                    "{outcome:?}"
                );
            }
            assert_eq!(server.insist::<Vec<u8>>(&["DUMP", "seats"]), before);
            server.insist::<()>(&["EXPIRE", "seats", "600"]);
        }
        server.insist::<()>(&["DEL", "seats"]);
    }
    Ok(())
}

#[tokio::test]
async fn the_permissions_of_the_manual_are_enough() -> Result<()> {
    harness::needs!(Acl);
    let server = RedisServer::start();
    let mut manual = include_str!("../../../docs/redis.md").lines();
    let command = manual
        .find(|line| line.starts_with("ACL SETUSER app"))
        .unwrap();
    server.insist::<()>(&Vec::from_iter(command.split(' ')));
    let config =
        Config::new(format!("redis://app:secret@{}", server.address())).name_prefix("shop:");
    let one = Client::with_config(config.clone()).await?;
    assert_eq!(one.get_fenced_lock("ledger").get_token().await?, None);
    excludes_by_value_and_wakes(&one, &Client::with_config(config).await?).await
}
