//! The public types and their futures can cross threads. A breach fails to compile.

use ferrisson::{Hold, LockGuard, MemoryControl};

use crate::support::*;

const _: () = {
    const fn shared<T: Send + Sync + std::fmt::Debug + 'static>() {}
    const fn cloned<T: Clone + Send + Sync + std::fmt::Debug + 'static>() {}
    const fn copied<T: Copy + Send + Sync + std::fmt::Debug + 'static>() {}
    const fn error<T: std::error::Error>() {}

    shared::<LockGuard>();
    cloned::<Client>();
    cloned::<Config>();
    cloned::<RLock>();
    cloned::<Hold>();
    cloned::<MemoryControl>();
    cloned::<Error>();
    copied::<Owner>();
    copied::<LossReason>();
    error::<Error>();
};

fn send(_: impl Future + Send) {}

#[tokio::test]
async fn every_future_is_send_and_does_nothing_until_polled() -> Outcome {
    let client = Client::connect("memory://").await?;
    let lock = client.get_lock(NAME);
    send(Client::connect("memory://"));
    send(Client::with_config(Config::new("memory://")));
    send(client.ping());
    send(client.shutdown());
    send(Owner::scope(async {}));
    send(lock.acquire());
    send(lock.acquire_with_lease(LONG));
    send(lock.try_acquire(LONG));
    send(lock.try_acquire_with_lease(LONG, LONG));
    send(lock.with_lock(async {}));
    send(lock.try_with_lock(LONG, None, async {}));
    send(lock.lock());
    send(lock.lock_with_lease(LONG));
    send(lock.try_lock());
    send(lock.try_lock_for(LONG));
    send(lock.try_lock_with_lease(LONG, LONG));
    assert!(!lock.is_locked().await?);

    lock.lock().await?;
    send(lock.unlock());
    send(lock.force_unlock());
    send(lock.is_locked());
    send(lock.is_held_by_current_task());
    send(lock.hold_count());
    send(lock.remain_time_to_live());
    send(lock.current_hold().unwrap().lost());
    lock.unlock().await?;

    let guard = lock.acquire().await?;
    send(guard.lost());
    send(guard.extend(LONG));
    send(guard.unlock());
    send(lock.acquire().await?.release_after(LONG));
    Ok(())
}
