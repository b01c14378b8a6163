//! Callers that drop or neglect a future at any of its awaits.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};

/// When a caller stops polling.
#[derive(Clone, Copy, Debug)]
pub(super) enum Interruption {
    /// As soon as the future has been pending this often.
    Polled(u8),
    /// When it is woken after that, so that what it waited for is there but not yet taken.
    Woken(u8),
    Timed(Duration),
}

/// True if the future ended before the interruption.
async fn poll_until(future: &mut BoxFuture<'_, ()>, interruption: Interruption) -> bool {
    let (mut left, waits_for_wake) = match interruption {
        Interruption::Timed(time) => return timeout(time, future).await.is_ok(),
        Interruption::Polled(polls) => (polls, false),
        Interruption::Woken(polls) => (polls, true),
    };
    poll_fn(|context| {
        if left == 0 {
            return Poll::Ready(false);
        }
        left -= 1;
        match future.as_mut().poll(context) {
            Poll::Pending if left == 0 && !waits_for_wake => Poll::Ready(false),
            poll => poll.map(|()| true),
        }
    })
    .await
}

/// Leaves the future alone for `neglect` after the interruption, and then drops it or goes on.
pub(super) async fn interrupt(
    mut future: BoxFuture<'_, ()>,
    interruption: Interruption,
    neglect: Option<Duration>,
    cancels: bool,
) {
    if poll_until(&mut future, interruption).await {
        return;
    }
    if let Some(time) = neglect {
        sleep(time).await;
    }
    if !cancels {
        future.await;
    }
}
