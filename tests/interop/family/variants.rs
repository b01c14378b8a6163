//! The spin lock and the non-reentrant fair lock. The second needs Redisson 4.4 or later.

use super::{LONG, only_woken, waiter, woken};
use crate::fleet::{Fleet, until};

#[tokio::test(flavor = "multi_thread")]
async fn spin_locks_and_non_reentrant_fair_locks_pass_between_java_and_rust() {
    let mut fleet = Fleet::start_with(only_woken).await;
    for (kind, lock) in [
        ("spinLock", fleet.rust.get_spin_lock("spin")),
        (
            "nonReentrantFairLock",
            fleet.rust.get_non_reentrant_fair_lock("turns"),
        ),
    ] {
        fleet.java.run(&[kind, "lock", lock.name(), LONG]);
        let before = fleet.server.calls("evalsha");
        let rust = waiter(&lock);
        until("Rust has been refused", || {
            fleet.server.calls("evalsha") > before + 1
        })
        .await;
        assert!(!rust.is_finished());
        fleet.java.run(&[kind, "unlock", lock.name()]);
        let guard = woken(rust).await;

        assert!(!fleet.java.get::<bool>(&[kind, "tryLock", lock.name()]));
        fleet.java.begin(&[kind, "lock", lock.name(), LONG]);
        guard.unlock().await.unwrap();
        fleet.java.finish();
        assert!(!lock.try_lock().await.unwrap());
    }
}
