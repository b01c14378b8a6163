//! Faults for users' tests.

use std::fmt;
use std::sync::Arc;

use super::store::Store;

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

    /// Removes a lock, tells its holder at once, and then wakes the waiters. False if it was free.
    pub fn lose(&self, name: impl AsRef<str>) -> bool {
        let name = name.as_ref();
        let Some(record) = self.0.with(|records, _| records.remove(name)) else {
            return false;
        };
        if let Some(holder) = record.holder.upgrade() {
            holder.revoke(record.id);
        }
        self.0.with(|records, _| records.ring(name));
        true
    }

    /// Starts or ends an outage. While it lasts every request fails, and leases keep running out.
    pub fn set_available(&self, available: bool) {
        self.0.with(|records, _| {
            records.unavailable = !available;
            records.ring_all();
        });
    }
}

impl fmt::Debug for MemoryControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryControl").finish_non_exhaustive()
    }
}
