//! Waiting for conditions, and stopping futures half-way.

use std::future::poll_fn;
use std::panic::{Location, resume_unwind};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::thread;

use tokio::time::timeout;

use crate::timing::{GLANCE, PATIENCE};

/// Waits until an expression, which may await, is true. More arguments say what was seen instead.
#[macro_export]
macro_rules! eventually {
    ($condition:expr) => {
        eventually!($condition, "never true: {}", stringify!($condition))
    };
    ($condition:expr, $($message:tt)+) => {{
        let deadline = tokio::time::Instant::now() + $crate::timing::PATIENCE;
        let mut looks = 0;
        loop {
            let met = $condition;
            if met {
                break;
            }
            assert!(tokio::time::Instant::now() < deadline, $($message)+);
            // What takes long is looked for less often, since a look may cost a connection.
            looks += 1;
            tokio::time::sleep($crate::timing::TICK * (1 + looks / 2).min(10)).await;
        }
    }};
}

/// Awaits a future that must not take long.
#[track_caller]
pub fn soon<F: Future>(future: F) -> impl Future<Output = F::Output> {
    let caller = Location::caller();
    async move {
        let output = timeout(PATIENCE, future).await;
        output.unwrap_or_else(|_| panic!("{caller}: still pending after {PATIENCE:?}"))
    }
}

/// Drives a future for a moment. Pass `&mut future` to go on with it afterwards.
pub async fn stays_pending(future: impl Future) -> bool {
    timeout(GLANCE, future).await.is_err()
}

/// Polls a future once, which must not finish it.
pub async fn begun<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    let pending = poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx).is_pending())).await;
    assert!(pending, "the future finished at its first poll");
    future
}

/// Drops a future after `steps` steps, unless it finishes first. Each poll is a step, and so is each wake-up.
///
/// Rising values thus visit every await, both before and after the event that it waits for.
pub async fn cancel_after<F: Future>(mut steps: usize, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|cx| {
        if steps == 0 {
            return Poll::Ready(None);
        }
        match future.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending if steps == 1 => Poll::Ready(None),
            Poll::Pending => {
                steps -= 2;
                Poll::Pending
            }
        }
    })
    .await
}

/// Runs a closure on a new thread, which has neither a task nor a runtime.
pub async fn off_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // A paused clock stands still while a blocking task runs.
    let joined = tokio::task::spawn_blocking(|| thread::spawn(work).join()).await;
    joined.unwrap().unwrap_or_else(|panic| resume_unwind(panic))
}

pub fn single_thread_runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
}
