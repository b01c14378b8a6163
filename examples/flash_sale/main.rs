//! A flash sale oversells without a lock, and does not with one: `cargo run --example flash_sale [-- URL…]`.
//!
//! Several URLs form a quorum. `buyers.rs` has the code that takes the lock.

mod buyers;
mod shops;
mod stock;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use ferrisson::RLock;
use harness::example::{Backend, Result, exit_code};
use shops::Shop;
use stock::Stock;
use tempfile::NamedTempFile;

const ITEMS: u64 = 2000;
const PROCESSES: usize = 4;
const BUYERS_PER_PROCESS: usize = 16;
const BUYERS: usize = PROCESSES * BUYERS_PER_PROCESS;

struct Outcome {
    sold: u64,
    left: u64,
    took: Duration,
}

async fn compare(backend: &Backend) -> Result<()> {
    let client = backend.connect().await?;
    // Named for this run, since the server may be in use.
    let lock = client.get_lock(format!("flash-sale:{}", client.id()));
    // Other processes could not reach a lock in this one's memory.
    let shared = client.memory().is_none().then_some(backend);
    match shared {
        Some(_) => println!("{BUYERS} buyers in {PROCESSES} processes want {ITEMS} items.\n"),
        None => println!("{BUYERS} buyers, as tasks of one process, want {ITEMS} items.\n"),
    }

    let unguarded = sell(shared, None).await?;
    println!("Without a lock: {}", describe(&unguarded));
    let guarded = sell(shared, Some(lock)).await?;
    println!("Under RLock:    {}", describe(&guarded));
    // Each buyer takes the lock once more, to find the stock gone.
    let cycles = guarded.sold + BUYERS as u64;
    let rate = cycles as f64 / guarded.took.as_secs_f64();
    let build = if cfg!(debug_assertions) {
        " (a debug build: add --release for speed)"
    } else {
        ""
    };
    println!(
        "\nThe lock was taken {cycles} times in {:.2?}: {rate:.0} a second{build}.",
        guarded.took
    );
    client.shutdown().await;

    if guarded.sold != ITEMS || guarded.left != 0 {
        return Err("the sale under the lock did not sell each item once".into());
    }
    if unguarded.sold <= ITEMS {
        return Err("the sale without a lock did not oversell, so it shows nothing".into());
    }
    Ok(())
}

/// One sale: in processes on a shared backend, otherwise in tasks.
async fn sell(shared: Option<&Backend>, lock: Option<RLock>) -> Result<Outcome> {
    let file = NamedTempFile::with_prefix("flash-sale-")?;
    let mut stock = Stock::open(file.path())?;
    stock.write(ITEMS)?;

    let began;
    let sold = match shared {
        Some(backend) => {
            let name = lock.as_ref().map(RLock::name);
            let mut shops = (0..PROCESSES)
                .map(|_| Shop::prepare(backend, file.path(), name))
                .collect::<Result<Vec<_>>>()?;
            began = Instant::now();
            shops.iter_mut().try_for_each(Shop::open)?;
            shops.iter_mut().map(Shop::sold).sum::<Result<u64>>()?
        }
        None => {
            began = Instant::now();
            buyers::shop(BUYERS, file.path(), lock).await?
        }
    };
    Ok(Outcome {
        sold,
        took: began.elapsed(),
        left: stock.read()?,
    })
}

fn describe(outcome: &Outcome) -> String {
    let Outcome { sold, left, .. } = outcome;
    let oversold = sold.saturating_sub(ITEMS);
    format!("{sold:>6} sold, {left} left, {oversold} oversold")
}

async fn run(arguments: Vec<String>) -> Result<()> {
    match arguments.split_first() {
        Some((flag, rest)) if flag == shops::FLAG => shops::serve(rest).await,
        _ => compare(&Backend::choose(arguments)?).await,
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run(std::env::args().skip(1).collect()).await)
}
