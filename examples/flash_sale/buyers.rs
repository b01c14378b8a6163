//! Buyers take stock by read, subtract, write, until none is left.

use std::io;
use std::path::Path;

use ferrisson::RLock;
use harness::example::Result;
use tokio::task::{JoinSet, yield_now};

use crate::stock::Stock;

/// Runs that many buyers as tasks, and returns how many items they were sold.
pub async fn shop(buyers: usize, stock: &Path, lock: Option<RLock>) -> Result<u64> {
    let mut tasks = JoinSet::new();
    for _ in 0..buyers {
        tasks.spawn(buy_until_sold_out(Stock::open(stock)?, lock.clone()));
    }
    tasks.join_all().await.into_iter().sum()
}

async fn buy_until_sold_out(mut stock: Stock, lock: Option<RLock>) -> Result<u64> {
    let mut bought = 0;
    loop {
        let got_one = match &lock {
            Some(lock) => lock.with_lock(buy_one(&mut stock)).await??,
            None => buy_one(&mut stock).await?,
        };
        if !got_one {
            return Ok(bought);
        }
        bought += 1;
    }
}

async fn buy_one(stock: &mut Stock) -> io::Result<bool> {
    let left = stock.read()?;
    if left == 0 {
        return Ok(false);
    }
    // Other buyers run here, as they would during a call to a database.
    yield_now().await;
    stock.write(left - 1)?;
    Ok(true)
}
