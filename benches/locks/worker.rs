//! A process that runs rounds for a Rust contender, and speaks the Java peer's protocol.

use std::io;
use std::time::Duration;

use ferrisson::{Client, Config, RedLock};
use rslock::LockManager;

use crate::calls::{self, LEASE};
use crate::load::{Lock, Tally};
use crate::round::Round;
use crate::{Result, cycle, redis_rs, ways};

/// The first argument of a worker's process. The library and the URLs follow.
pub const FLAG: &str = "--worker";

struct Rslock {
    manager: LockManager,
    name: String,
}

impl Lock for Rslock {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let name = self.name.as_bytes();
        let lock = self.manager.acquire_no_guard(name, LEASE).await?;
        inside.await;
        self.manager.unlock(&lock).await;
        Ok(())
    }
}

/// Lets everyone in, to prove that the check of exclusion can fail.
struct NoLock;

impl Lock for NoLock {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        tokio::task::yield_now().await;
        inside.await;
        Ok(())
    }
}

#[tokio::main]
pub async fn serve(library: &str, urls: &[&str]) -> Result<()> {
    match library {
        "ferrisson" | "busy-poll" => {
            let config = |url| match library {
                "busy-poll" => Config::new(url).busy_poll(Duration::from_micros(300)),
                _ => Config::new(url),
            };
            let client = match urls {
                [url] => Client::with_config(config(url)).await?,
                urls => {
                    // The servers have only just started, and are to be measured as they are later.
                    let member = |url| config(url).trust_restarts(true);
                    RedLock::with_configs(urls.iter().map(member)).await?
                }
            };
            run_rounds(async |style, round| match style {
                "tasks" => calls::run(&client, round).await,
                way => ways::run_round(way, &client, round).await,
            })
            .await
        }
        "rslock" => {
            let manager = LockManager::new(urls.to_vec());
            let lock_named = |name| Rslock {
                manager: manager.clone(),
                name,
            };
            run_rounds(async |_, round| cycle::run(round, lock_named).await).await
        }
        "redis-rs" => {
            let client = redis::Client::open(urls[0])?;
            let connection = client.get_multiplexed_async_connection().await?;
            run_rounds(async |_, round| redis_rs::run(&connection, round).await).await
        }
        "none" => run_rounds(async |_, round| cycle::run(round, |_| NoLock).await).await,
        _ => Err(format!("no such library: {library}").into()),
    }
}

/// `run` is given the contender's style.
async fn run_rounds(run: impl AsyncFn(&str, Round) -> Result<Tally>) -> Result<()> {
    answer_requests(async |words| match words {
        ["bench", style, round @ ..] => {
            Ok(run(style, Round::from_words(round)?).await?.into_line())
        }
        _ => Err(format!("not a request: {words:?}").into()),
    })
    .await
}

pub async fn answer_requests(mut answer: impl AsyncFnMut(&[&str]) -> Result<String>) -> Result<()> {
    println!("ok\tready");
    // This blocks only the main thread, which runs no task.
    for line in io::stdin().lines() {
        let line = line?;
        let words: Vec<&str> = line.split('\t').collect();
        match answer(&words).await {
            Ok(value) => println!("ok\t{value}"),
            Err(error) => println!("error\t{error}"),
        }
    }
    Ok(())
}
