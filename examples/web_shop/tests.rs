//! The flash-sale endpoint, over HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use ferrisson::{Client, Config, Result};
use futures_util::future::join_all;
use harness::eventually;
use harness::http::{Connection, serve};
use harness::redis_server::RedisServer;
use harness::timing::LONG;
use tokio::time::timeout;

use crate::shop;

struct Shop {
    client: Client,
    address: SocketAddr,
}

impl Shop {
    async fn open(url: &str, stock: i64) -> Result<Self> {
        let client = Client::with_config(Config::new(url).lock_watchdog_timeout(LONG)).await?;
        client.get_atomic_long("web_shop:stock").set(stock).await?;
        let address = serve(shop::routes(client.clone())).await;
        Ok(Self { client, address })
    }

    async fn count(&self, name: &str) -> i64 {
        self.client
            .get_atomic_long(format!("web_shop:{name}"))
            .get()
            .await
            .unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn buyers_that_stay_or_hang_up_never_oversell_or_lose_an_item() -> Result<()> {
    let server = RedisServer::start();
    let shop = &Shop::open(&server.url(), 10).await?;
    let buyers = (0..30).map(|buyer| async move {
        let (mut connection, name) = (Connection::open(shop.address).await, buyer.to_string());
        let patience = if buyer % 2 == 0 {
            LONG
        } else {
            Duration::from_millis(10 * buyer)
        };
        timeout(patience, connection.post("/buy", &name))
            .await
            .map_or(0, |it| it.0)
    });
    let answers = join_all(buyers).await;
    assert!(
        answers.iter().all(|it| [0, 201, 410].contains(it)),
        "{answers:?}"
    );
    eventually!(
        shop.count("orders").await == 10 && !shop.client.get_lock(shop::LOCK).is_locked().await?
    );
    assert_eq!(
        (shop.count("stock").await, shop.count("orders").await),
        (0, 10)
    );
    Ok(())
}

#[tokio::test]
async fn repeats_on_one_connection_are_refused_and_then_limited() -> Result<()> {
    let server = RedisServer::start();
    let shop = Shop::open(&server.url(), 1).await?;
    let mut connection = Connection::open(shop.address).await;
    for expected in [201]
        .into_iter()
        .chain([409; shop::REQUESTS_A_MINUTE as usize - 1])
    {
        assert_eq!(connection.post("/buy", "ann").await.0, expected);
    }
    let (status, headers) = connection.post("/buy", "ann").await;
    let seconds: u64 = headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(
        status == 429 && (30..=61).contains(&seconds),
        "{status}, {seconds}"
    );

    // A purchase that failed is no reason to refuse the next.
    assert_eq!(connection.post("/buy", "bob").await.0, 410);
    assert_eq!(connection.post("/buy", "bob").await.0, 410);
    for key in server.insist::<Vec<String>>(&["KEYS", "*ann*"]) {
        assert_ne!(server.insist::<i64>(&["PTTL", &key]), -1, "{key}");
    }
    Ok(())
}
