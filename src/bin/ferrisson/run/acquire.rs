//! Connecting and waiting, within `--wait`.

use std::mem;
use std::time::{Duration, Instant};

use ferrisson::Client;
use tokio::time::{sleep, timeout};

use super::guard::Guard;
use super::options::Options;
use super::signals::{self, Signals};
use crate::failure::{Exit, Failure, Result};
use crate::servers::Servers;

const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub struct Grant {
    pub guard: Guard,
    pub time: Instant,
}

struct Deadline {
    began: Instant,
    wait: Duration,
    /// How long an answer may take that was asked for just in time.
    response_timeout: Duration,
}

impl Deadline {
    fn left(&self) -> Duration {
        self.wait.saturating_sub(self.began.elapsed())
    }

    fn left_for_answers(&self) -> Duration {
        (self.wait.saturating_add(self.response_timeout)).saturating_sub(self.began.elapsed())
    }
}

/// A signal takes effect only once this process has left the queue, where it would hold up others. If the
/// process survives that, because it was only stopped or ignores the signal, it queues again.
pub async fn acquire(
    servers: &Servers,
    options: &Options<'_>,
    signals: &mut Signals,
) -> Result<(Client, Grant)> {
    let mut deadline = Deadline {
        began: Instant::now(),
        wait: options.wait.unwrap_or(Duration::MAX),
        response_timeout: Duration::ZERO,
    };
    for config in &servers.configs {
        deadline.response_timeout = deadline
            .response_timeout
            .max(config.get_response_timeout()?);
    }
    let mut outage = None;
    loop {
        let mut connected = None;
        let attempt = async {
            if outage.is_some() {
                sleep(RETRY_PAUSE.min(deadline.left())).await;
            }
            let client = connected.insert(servers.connect().await?);
            Ok((client.clone(), take(client, options, &deadline).await?))
        };
        let attempt = timeout(deadline.left_for_answers(), attempt);
        let outcome: std::result::Result<Failure, _> = match signals.interrupt(attempt).await {
            Ok(Ok(Ok(granted))) => return Ok(granted),
            Ok(Ok(Err(failure))) => Ok(failure),
            Ok(Err(_)) => Ok(outage.take().unwrap_or_else(|| {
                Exit::Unavailable
                    .because("the servers are unavailable: they did not answer within --wait")
            })),
            Err(signal) => Err(signal),
        };
        if let Some(client) = connected
            && timeout(deadline.left_for_answers(), client.shutdown())
                .await
                .is_err()
        {
            // Dropping it would wait for the silent servers once more.
            mem::forget(client);
        }
        match outcome {
            Ok(failure) => {
                let has_time = options.wait.is_some() && !deadline.left().is_zero();
                if !(has_time && matches!(failure.exit, Exit::Unavailable)) {
                    return Err(failure);
                }
                outage = Some(failure);
            }
            Err(signal) => {
                signals::submit_to(signal);
                // One that was stopped for all of its wait still asks once.
                deadline.wait = deadline.wait.max(deadline.began.elapsed());
            }
        }
    }
}

async fn take(client: &Client, options: &Options<'_>, deadline: &Deadline) -> Result<Grant> {
    let Some(guard) = Guard::take(client, options, || deadline.left()).await? else {
        return Err(Exit::Busy.because(format!("{} is busy", options.subject())));
    };
    let time = Instant::now();
    // A lease is long enough already, and must not grow.
    if options.lease.is_none() {
        guard.secure_for(options.hold_at_least).await?;
    }
    Ok(Grant { guard, time })
}
