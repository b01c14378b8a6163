//! A holder that is paused past its lease cannot overwrite the next one's work:
//! `cargo run --example paused_holder [-- URL]`.

use std::process::ExitCode;
use std::time::Duration;

use ferrisson::Error;
use ferrisson::codec::LongCodec;
use harness::example::{Backend, Result, exit_code};

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run().await)
}

async fn run() -> Result<()> {
    let backend = Backend::choose(std::env::args().skip(1).collect())?;
    let client = backend.connect().await?;
    let lock = client.get_fenced_lock("paused_holder:lock");
    let balance = client.get_bucket("paused_holder:balance", LongCodec);
    balance.set(&100).await?;

    let first = lock.acquire_with_lease(Duration::from_secs(1)).await?;
    let old_token = first.token().ok_or("a fenced lock has tokens")?;
    let seen_by_first = balance.get_fenced(old_token).await?.unwrap_or(0);
    println!("The first holder has token {old_token}, reads {seen_by_first}, and is paused.");

    let second = lock.acquire().await?;
    let token = second.token().ok_or("a fenced lock has tokens")?;
    let raised = balance.get_fenced(token).await?.unwrap_or(0) + 50;
    balance.set_fenced(&raised, token).await?;
    second.unlock().await?;
    println!("Its lease ends. The second holder has token {token}, and writes {raised}.");

    match balance.set_fenced(&(seen_by_first - 30), old_token).await {
        Err(error @ Error::StaleToken { .. }) => {
            println!("The first wakes up and writes, but {error}.")
        }
        outcome => return Err(format!("the late write was not refused: {outcome:?}").into()),
    }
    println!(
        "The balance is still {}.",
        balance.get().await?.unwrap_or(0)
    );
    client.shutdown().await;
    Ok(())
}
