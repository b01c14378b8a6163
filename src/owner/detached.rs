//! Work that goes on when its caller is dropped.

use std::panic::resume_unwind;

use tokio::runtime::Handle;

use super::scope::OpenScope;
use crate::error::{Error, Result};

/// Runs `work` in a task of its own, and in a scope that inherits the caller's holds while the caller waits for it. A panic passes on to the caller.
pub(crate) async fn detached<F: Future<Output: Send> + Send + 'static>(
    work: F,
) -> Result<F::Output> {
    let runtime = Handle::try_current()
        .map_err(|cause| Error::unsupported("work in a task of its own", cause))?;
    let scope = OpenScope::new([]);
    let _inheritance = scope.inheritance();
    let task = runtime.spawn(scope.run(work));
    task.await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => resume_unwind(panic),
        Err(_) => Error::Closed {
            message: "the runtime shut down before the work had ended".into(),
        },
    })
}
