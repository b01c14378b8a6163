//! Owners for futures that share a task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::caller::{CURRENT, Caller, LockKey, Scope, ScopedLock};
use super::identity::Owner;

/// A scope that has not ended. Dropping it releases its holds in the background.
pub(crate) struct OpenScope(Arc<Scope>);

/// The way into a scope.
pub(crate) struct ScopeEntry(Arc<Scope>);

impl ScopeEntry {
    pub fn run<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self.0, future)
    }
}

/// Until it is dropped, the scope inherits from the code around it.
pub(super) struct Inheritance(Arc<Scope>);

impl Drop for Inheritance {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Ordering::SeqCst);
    }
}

impl OpenScope {
    /// It stands in for the owners that are named for these locks.
    pub fn new(named_owners: impl IntoIterator<Item = (Owner, LockKey)>) -> Self {
        Self::inside(Caller::current(), named_owners)
    }

    /// One that inherits nothing.
    pub fn apart() -> Self {
        Self::inside(Caller::alone(Owner::new()), [])
    }

    fn inside(around: Caller, named_owners: impl IntoIterator<Item = (Owner, LockKey)>) -> Self {
        Self(Arc::new(Scope {
            owner: Owner::new(),
            around,
            is_abandoned: AtomicBool::new(false),
            named_owners: named_owners.into_iter().collect(),
            locks: Mutex::default(),
        }))
    }

    pub fn caller(&self, lock: LockKey) -> Caller {
        Caller::in_scope(&self.0, Some(lock))
    }

    pub fn entry(&self) -> ScopeEntry {
        ScopeEntry(self.0.clone())
    }

    pub(super) fn inheritance(&self) -> Inheritance {
        Inheritance(self.0.clone())
    }

    pub async fn run<F: Future>(self, future: F) -> F::Output {
        let value = self.entry().run(future).await;
        self.close().await;
        value
    }

    /// Releases the scope's holds. A release that fails goes on in the background.
    pub fn close(self) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let releases = self.take_locks().map(|lock| {
                let ((done, tried), scope) = (oneshot::channel(), self.caller(lock.key()));
                lock.end_scope(scope, Some(done));
                tried
            });
            join_all(releases).await;
        })
    }

    fn take_locks(&self) -> impl Iterator<Item = Arc<dyn ScopedLock>> + use<> {
        std::mem::take(&mut *self.0.locks.lock()).into_values()
    }
}

impl Drop for OpenScope {
    fn drop(&mut self) {
        for lock in self.take_locks() {
            let scope = self.caller(lock.key());
            lock.end_scope(scope, None);
        }
    }
}

impl Owner {
    /// Runs `future` as an owner of its own.
    ///
    /// Futures that share a task, as in `join!`, `select!` or the requests of one HTTP connection, share
    /// the owner of the plain calls, and so would not exclude each other. In scopes they do.
    ///
    /// When the future ends or is dropped, the locks that it still holds without a lease are released.
    ///
    /// A scope may re-enter what the code around it holds. The hold is then lent to it until its last
    /// unlock or its end, and the acquisitions of its siblings and of the lender wait meanwhile. A scope
    /// that is spawned inherits nothing.
    ///
    /// ```
    /// use ferrisson::{Client, Owner};
    ///
    /// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
    /// let lock = Client::connect("memory://").await?.get_lock("stock");
    /// let request = || {
    ///     Owner::scope(async {
    ///         lock.lock().await?;
    ///         // The other request is not here.
    ///         lock.unlock().await
    ///     })
    /// };
    /// tokio::try_join!(request(), request())?;
    /// # Ok(()) }
    /// ```
    pub async fn scope<F: Future>(future: F) -> F::Output {
        OpenScope::new([]).run(future).await
    }
}
