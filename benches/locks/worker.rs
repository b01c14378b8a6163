//! A process that runs rounds for a Rust contender, and speaks the Java peer's protocol.

use std::io;
use std::time::Duration;

use ferrisson::{Client, Config, RLock, RedLock};
use rslock::LockManager;

use crate::Result;
use crate::cycle::{self, Lock};
use crate::round::Round;

/// The first argument of a worker's process. The library and the URLs follow.
pub const FLAG: &str = "--worker";

impl Lock for RLock {
    async fn around(&self, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.lock().await?;
        inside.await;
        Ok(self.unlock().await?)
    }
}

struct Rslock {
    manager: LockManager,
    name: String,
}

impl Lock for Rslock {
    async fn around(&self, inside: impl Future<Output = ()> + Send) -> Result<()> {
        // The others' default watchdog timeout.
        let lease = Duration::from_secs(30);
        let name = self.name.as_bytes();
        let lock = self.manager.acquire_no_guard(name, lease).await?;
        inside.await;
        self.manager.unlock(&lock).await;
        Ok(())
    }
}

/// Lets everyone in, to prove that the check of exclusion can fail.
struct NoLock;

impl Lock for NoLock {
    async fn around(&self, inside: impl Future<Output = ()> + Send) -> Result<()> {
        tokio::task::yield_now().await;
        inside.await;
        Ok(())
    }
}

#[tokio::main]
pub async fn serve(library: &str, urls: &[&str]) -> Result<()> {
    match library {
        "ferrisson" | "no-busy-poll" => {
            let config = |url| match library {
                "no-busy-poll" => Config::new(url).busy_poll(Duration::ZERO),
                _ => Config::new(url),
            };
            let client = match urls {
                [url] => Client::with_config(config(url)).await?,
                urls => RedLock::with_configs(urls.iter().map(config)).await?,
            };
            answer_requests(|name| client.get_lock(name)).await
        }
        "rslock" => {
            let manager = LockManager::new(urls.to_vec());
            answer_requests(|name| Rslock {
                manager: manager.clone(),
                name,
            })
            .await
        }
        "none" => answer_requests(|_| NoLock).await,
        _ => Err(format!("no such library: {library}").into()),
    }
}

async fn answer_requests<L: Lock>(lock_named: impl Fn(String) -> L) -> Result<()> {
    println!("ok\tready");
    // This blocks only the main thread, which runs no task.
    for line in io::stdin().lines() {
        let line = line?;
        let words: Vec<&str> = line.split('\t').collect();
        let ["bench", "tasks", round @ ..] = words.as_slice() else {
            return Err(format!("not a request: {line}").into());
        };
        match cycle::run(Round::from_words(round)?, &lock_named).await {
            Ok(tally) => println!("ok\t{}", tally.to_line()),
            Err(error) => println!("error\t{error}"),
        }
    }
    Ok(())
}
