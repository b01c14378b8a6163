//! What a backend provides to run the shared tests.

use harness::proxy::Proxy;

/// The servers of one backend, started for one test.
pub trait Fixture: Sized + Send + Sync + 'static {
    /// False where a hold ends with its client's session, as on ZooKeeper.
    const HOLDS_OUTLIVE_THEIR_CLIENT: bool = true;

    /// False where the backend stores no expiry, so that only the holder's client knows it.
    const STORES_EXPIRY: bool = true;

    /// False where fenced locks are unsupported.
    const FENCES: bool = true;

    /// How many names a test of growth goes through. More where they are cheap.
    const MANY_NAMES: u64 = 250;

    fn start() -> impl Future<Output = Self>;

    /// Ends the servers. Also called for a test that hangs and so never drops its fixture.
    fn stop(&self);

    /// One URL, or one for each member of a quorum.
    fn urls(&self) -> Vec<String>;

    /// URLs whose clients are hit by `set_available`.
    fn fragile_urls(&self) -> Vec<String>;

    /// Starts or ends an outage that keeps the data. It may hit the clients of `urls` too.
    fn set_available(&self, available: bool);

    /// Deletes a held lock as an operator or an eviction would. Nobody needs to be told.
    fn erase(&self, name: &str) -> impl Future<Output = ()> + Send;

    /// Describes each record, subscription and watch on the servers, but for fencing counters.
    fn leftovers(&self) -> impl Future<Output = Vec<String>> + Send;
}

/// A backend that other processes can reach, over TCP.
pub trait Networked: Fixture {
    /// A new proxy in front of all servers, and the URLs that lead through it.
    fn proxy(&self) -> (Proxy, Vec<String>);
}
