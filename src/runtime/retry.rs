//! Trying again through an outage.

use std::time::Duration;

use tokio::time::Instant;

use super::BackgroundRuntime;
use crate::failure::Failure;

/// The pause before the next try, in an outage that has lasted this long.
pub(crate) fn backoff(outage: Duration) -> Duration {
    (outage / 2).clamp(Duration::from_millis(10), Duration::from_millis(500))
}

/// Repeats `attempt` while it fails in a way that may pass, until `deadline` or until `go_on`, which
/// sees every failure, says no.
pub(crate) async fn insist<T, F: Future<Output = Result<T, Failure>>>(
    background: &BackgroundRuntime,
    deadline: Instant,
    mut attempt: impl FnMut() -> F,
    mut go_on: impl FnMut(&Failure) -> bool,
) -> Result<T, Failure> {
    let mut failing_since = None;
    loop {
        let failure = match attempt().await {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        let now = background.now();
        let pause = backoff(now - *failing_since.get_or_insert(now)).min(deadline - now);
        if !(go_on(&failure)
            && failure.is_transient()
            && now < deadline
            && background.pause(pause).await)
        {
            return Err(failure);
        }
    }
}
