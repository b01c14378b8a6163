//! Faults for users' tests.

use std::fmt;
use std::sync::Arc;

use super::store::Store;
use crate::backend::GroupValue;

/// Lets a test make a `memory://` store misbehave. It acts on every client of that store.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// let client = ferrisson::Client::connect("memory://").await?;
/// let guard = client.get_lock("report").acquire().await?;
///
/// client.memory().unwrap().lose("report");
/// assert!(!guard.is_held());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct MemoryControl(Arc<Store>);

impl MemoryControl {
    pub(super) fn new(store: Arc<Store>) -> Self {
        Self(store)
    }

    /// Removes the holds of a lock, or the expirable permits of a semaphore, tells their holders at once, and
    /// then wakes the waiters. False if there were none. With a name mapper, give it the
    /// [key](crate::RLock::key).
    pub fn lose(&self, name: impl AsRef<str>) -> bool {
        let name = name.as_ref();
        let mut keys = self.0.with(|records, _| records.held_keys());
        keys.retain(|key| key != name && GroupValue::of(key).group == name);
        keys.push(name.to_owned());
        keys.iter().filter(|key| self.lose_key(key)).count() > 0
    }

    fn lose_key(&self, name: &str) -> bool {
        let mut lost = Vec::new();
        self.0.with(|records, _| {
            for table in [
                &mut records.locks,
                &mut records.readers,
                &mut records.permits,
            ] {
                lost.extend(table.remove_all(name));
            }
        });
        for lease in &lost {
            if let Some(holder) = lease.holder.upgrade() {
                holder.revoke(lease.id);
            }
        }
        self.0.with(|records, _| records.wake(name));
        !lost.is_empty()
    }

    /// Starts or ends an outage. While it lasts every request fails, and leases keep running out.
    pub fn set_available(&self, available: bool) {
        self.0.with(|records, _| {
            records.unavailable = !available;
            records.wake_all();
        });
    }
}

impl fmt::Debug for MemoryControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryControl").finish_non_exhaustive()
    }
}
