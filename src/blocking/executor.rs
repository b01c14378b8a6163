//! Polls a call on the calling thread, as that thread's owner.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;
use tokio::time::timeout;

use crate::error::Result;
use crate::owner::OpenScope;
use crate::runtime::BackgroundRuntime;

/// Has the timers and connections of all blocking calls. The caller's own runtime is not running meanwhile.
static RUNTIME: OnceLock<Handle> = OnceLock::new();

thread_local! {
    /// The thread's own, unless it is inside [`scope`]. Dropped when the thread exits, which releases its holds.
    static SCOPE: RefCell<OpenScope> = RefCell::new(OpenScope::apart());
}

/// Comes before any other call.
pub(super) fn start() -> Result<()> {
    if RUNTIME.get().is_none() {
        let background = BackgroundRuntime::on_own_thread()?;
        if background
            .own_runtime()
            .is_none_or(|runtime| RUNTIME.set(runtime).is_err())
        {
            background.stop();
        }
    }
    Ok(())
}

pub(super) fn wait<F: Future<Output: Send> + Send>(call: F) -> F::Output {
    let has_context = !Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed());
    let Some(scope) = SCOPE
        .try_with(|scope| scope.borrow().entry())
        .ok()
        .filter(|_| has_context)
    else {
        // This is the destructor of a thread-local, and tokio can no longer run here.
        let outcome = thread::scope(|threads| threads.spawn(|| wait(call)).join());
        return outcome.unwrap_or_else(|panic| resume_unwind(panic));
    };
    let _runtime = RUNTIME.get().map(Handle::enter);
    // The budget of a task around this call could never be refilled. tokio's own `block_on` panics in async code.
    pollster::block_on(scope.run(unconstrained(call)))
}

/// `None` if the call is still pending after `time`.
pub(super) fn wait_within<T: Send>(
    time: Duration,
    call: impl Future<Output = T> + Send,
) -> Option<T> {
    wait(async { timeout(time, call).await.ok() })
}

/// Runs `work` as an owner of its own, as [`Owner::scope`](crate::Owner::scope) runs a future.
///
/// It may re-enter what its thread holds. When it returns or panics, the locks that it still holds without a
/// lease are released. So a job on a pool's thread leaves nothing to the next job.
///
/// ```
/// let lock = ferrisson::blocking::Client::connect("memory://")?.get_lock("orders");
/// ferrisson::blocking::scope(|| lock.lock())?;
/// assert!(!lock.is_locked()?);
/// # Ok::<(), ferrisson::Error>(())
/// ```
pub fn scope<T>(work: impl FnOnce() -> T) -> T {
    let inner = wait(async { OpenScope::new([]) });
    let Ok(outer) = SCOPE.try_with(|scope| scope.replace(inner)) else {
        // The thread is exiting, and each call already has an owner of its own.
        return work();
    };
    let outcome = catch_unwind(AssertUnwindSafe(work));
    wait(SCOPE.with(|scope| scope.replace(outer)).close());
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
