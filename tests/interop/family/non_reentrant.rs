//! Needs Redisson 4.4 or later.

use ferrisson::Error;

use super::{LONG, only_woken, waiter, woken};
use crate::fleet::Fleet;

const KIND: &str = "nonReentrantLock";
const NAME: &str = "once";

#[tokio::test(flavor = "multi_thread")]
async fn a_non_reentrant_lock_refuses_its_holder_and_passes_between_java_and_rust() {
    let mut fleet = Fleet::start_with(only_woken).await;
    let lock = fleet.rust.get_non_reentrant_lock(NAME);

    fleet.java.run(&[KIND, "lock", NAME, LONG]);
    let exception = fleet.java.exception(&[KIND, "tryLock", NAME]);
    assert!(exception.contains("IllegalMonitorState"), "{exception}");
    let rust = waiter(&lock);
    fleet.until_asleep(NAME, 1).await;
    assert!(!rust.is_finished());
    fleet.java.run(&[KIND, "unlock", NAME]);
    woken(rust).await.unlock().await.unwrap();
    fleet.until_asleep(NAME, 0).await;

    lock.lock().await.unwrap();
    let again = lock.lock().await;
    assert!(
        matches!(again, Err(Error::WouldDeadlock { .. })),
        "{again:?}"
    );
    fleet.java.start_on("a", &[KIND, "lock", NAME, LONG]);
    fleet.until_asleep(NAME, 1).await;
    assert!(fleet.java.is_waiting("a"));
    lock.unlock().await.unwrap();
    fleet.java.join("a");
    assert!(!lock.try_lock().await.unwrap());
}
