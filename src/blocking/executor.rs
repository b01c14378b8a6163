//! Polls a call on the calling thread, as that thread's owner.

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread;

use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;

use crate::error::Result;
use crate::owner::OpenScope;
use crate::runtime::BackgroundRuntime;

/// Has the timers and connections of all blocking calls. The caller's own runtime is not running meanwhile.
static RUNTIME: OnceLock<Handle> = OnceLock::new();

thread_local! {
    /// Dropped when the thread exits, which releases its holds.
    static SCOPE: OpenScope = OpenScope::apart();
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
        .try_with(OpenScope::entry)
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
