//! The usual Redisson snippet, ported line by line: `cargo run --example ported_from_java [-- URL]`.

use std::process::ExitCode;
use std::time::Duration;

use ferrisson::{Client, RLock};
use harness::example::{Backend, Result, exit_code};

async fn ported(redisson: &Client) -> Result<()> {
    // RLock lock = redisson.getLock("anyLock");
    let lock = redisson.get_lock("anyLock");

    // lock.lock();
    lock.lock().await?;
    // try { work(); } finally { lock.unlock(); }
    // No `?` before the unlock: that is the `finally`.
    let outcome = work(&lock, "lock()", Duration::from_secs(30)).await;
    lock.unlock().await?;
    outcome?;

    // lock.lock(10, TimeUnit.SECONDS);
    lock.lock_with_lease(Duration::from_secs(10)).await?;
    // try { work(); } finally { lock.unlock(); }
    let outcome = work(&lock, "lock(10 s)", Duration::from_secs(10)).await;
    lock.unlock().await?;
    outcome?;

    // boolean acquired = lock.tryLock(3, 10, TimeUnit.SECONDS);
    let acquired = lock
        .try_lock_with_lease(Duration::from_secs(3), Duration::from_secs(10))
        .await?;
    // if (acquired) { try { work(); } finally { lock.unlock(); } }
    if acquired {
        let outcome = work(&lock, "tryLock(3 s, 10 s)", Duration::from_secs(10)).await;
        lock.unlock().await?;
        outcome?;
    } else {
        return Err("the lock was still busy after 3 s".into());
    }

    // The whole `lock(); try { … } finally { unlock(); }` as one call, which also unlocks on panic and cancellation.
    let done = lock.run_to_end(work(&lock, "run_to_end", Duration::from_secs(30)));
    done.await?.value?;

    // lock.isHeldByCurrentThread();
    if lock.is_held_by_current_task().await? {
        return Err("the lock is still held after its last unlock".into());
    }
    println!("Unlocked.");
    Ok(())
}

/// Stands for the guarded work. Checks that the lock is ours alone, for at most `lease`.
async fn work(lock: &RLock, call: &str, lease: Duration) -> Result<()> {
    // lock.getHoldCount();
    let count = lock.hold_count().await?;
    // lock.remainTimeToLive();
    let remaining = lock.remain_time_to_live().await?.unwrap_or_default();
    // A task is an owner, as a thread is in Java.
    let rival = lock.clone();
    let shared = tokio::spawn(async move { rival.try_lock().await }).await??;

    let rival = if shared { "gets in" } else { "is refused" };
    println!("{call:<19} hold count {count}, expires in {remaining:.1?}, another task {rival}");
    if count != 1 || remaining.is_zero() || remaining > lease || shared {
        return Err(format!("{call} did not hold the lock as it should").into());
    }
    Ok(())
}

async fn run() -> Result<()> {
    let backend = Backend::choose(std::env::args().skip(1).collect())?;
    // RedissonClient redisson = Redisson.create(config);
    // This is `Client::connect(url).await?`.
    let redisson = backend.connect().await?;
    let outcome = ported(&redisson).await;
    // redisson.shutdown();
    redisson.shutdown().await;
    outcome
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run().await)
}
