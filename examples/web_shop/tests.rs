//! The flash-sale endpoint, over HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use ferrisson::{Client, Config, Result};
use futures_util::future::join_all;
use harness::redis_server::RedisServer;
use harness::timing::LONG;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::shop;

const PATIENCE: Duration = Duration::from_secs(20);

struct Shop {
    client: Client,
    address: SocketAddr,
}

impl Shop {
    async fn open(url: &str, stock: i64) -> Result<Self> {
        let client = Client::with_config(Config::new(url).lock_watchdog_timeout(LONG)).await?;
        client.get_atomic_long("web_shop:stock").set(stock).await?;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, shop::routes(client.clone())).into_future());
        Ok(Self { client, address })
    }

    async fn post(&self, path: &str) -> TcpStream {
        let mut connection = TcpStream::connect(self.address).await.unwrap();
        let request = format!("POST {path} HTTP/1.1\r\nHost: shop\r\nContent-Length: 0\r\n\r\n");
        connection.write_all(request.as_bytes()).await.unwrap();
        connection
    }

    async fn count(&self, name: &str) -> i64 {
        let long = self.client.get_atomic_long(format!("web_shop:{name}"));
        long.get().await.unwrap()
    }

    async fn until(&self, name: &str, count: i64) {
        let reached = async {
            while self.count(name).await != count {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(PATIENCE, reached).await.unwrap();
    }

    async fn assert_unlocked(&self) {
        let lock = self.client.get_lock("web_shop:lock");
        assert!(lock.try_acquire(PATIENCE).await.unwrap().is_some());
    }
}

async fn status(connection: &mut TcpStream) -> u16 {
    let line = BufReader::new(connection).lines().next_line().await;
    line.unwrap()
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn buyers_that_stay_or_hang_up_never_oversell() -> Result<()> {
    let server = RedisServer::start();
    let shop = &Shop::open(&server.url(), 10).await?;
    let buyers = (0..30).map(|buyer| async move {
        let mut connection = shop.post("/buy").await;
        if buyer % 2 == 0 {
            return status(&mut connection).await;
        }
        sleep(Duration::from_millis(10 * buyer)).await;
        0
    });
    let answers = join_all(buyers).await;
    assert!(
        answers.iter().all(|it| [0, 201, 410].contains(it)),
        "{answers:?}"
    );
    shop.until("orders", 10).await;
    shop.assert_unlocked().await;
    assert_eq!(
        (shop.count("stock").await, shop.count("orders").await),
        (0, 10)
    );
    Ok(())
}

#[tokio::test]
async fn a_hang_up_stops_the_handler_but_not_its_task() -> Result<()> {
    let shop = Shop::open("memory://", 100).await?;
    let connection = shop.post("/buy").await;
    shop.until("stock", 99).await;
    drop(connection);
    shop.until("orders", 1).await;

    // A hang-up may come too late to stop anything.
    for stock in (0..99).rev() {
        let connection = shop.post("/buy-or-stop").await;
        shop.until("stock", stock).await;
        drop(connection);
        shop.assert_unlocked().await;
        if stock + shop.count("orders").await < 100 {
            return Ok(());
        }
    }
    panic!("no handler was stopped");
}

#[tokio::test]
async fn a_lock_that_a_request_leaves_behind_does_not_stay_with_its_connection() -> Result<()> {
    let shop = Shop::open("memory://", 0).await?;
    let mut connection = shop.post("/buy-or-stop").await;
    assert_eq!(status(&mut connection).await, 410);
    shop.assert_unlocked().await;
    Ok(())
}
