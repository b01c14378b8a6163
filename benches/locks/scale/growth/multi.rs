//! Multi-locks that have many members, or busy ones.

use std::time::Duration;

use ferrisson::{Client, RLock};

use super::Figures;
use super::trial::{Trial, longest_wait, start, timed};
use crate::Result;
use crate::load::Lock;
use crate::results::millis;
use crate::scale::name;

const WAIT: Duration = Duration::from_millis(50);
/// Makes a queue take a time that does not depend on the machine, and a long one outlast a multi-lock's brief waits.
const HOLD: Duration = Duration::from_millis(2);

/// Takes them while all are free. Then one is busy, and a limited wait should end on time.
pub async fn many_members(trial: Trial) -> Result<Figures> {
    let all = multi_lock(&trial.client, trial.n);
    let (guard, acquire_ms) = timed(all.acquire()).await?;
    let ((), release_ms) = timed(guard.unlock()).await?;

    let _held = trial.rival.get_lock(name(trial.n - 1)).acquire().await?;
    let (None, refusal_ms) = timed(all.try_acquire(WAIT)).await? else {
        return Err("a multi-lock was granted with a member that was held".into());
    };
    Ok(vec![
        ("acquire_ms", acquire_ms),
        ("release_ms", release_ms),
        ("refusal_late_ms", refusal_ms - millis(WAIT)),
    ])
}

pub async fn over_busy_locks(saturating: Client, trial: Trial) -> Result<Figures> {
    let saturate = |task| {
        let lock = saturating.get_lock(name(task % 2));
        async move {
            loop {
                lock.around(false, tokio::time::sleep(HOLD)).await?;
            }
        }
    };
    let others = start(2 * trial.n, saturate).await?;
    let both = multi_lock(&trial.client, 2);
    let wait = longest_wait(others, async || Ok(both.acquire().await?)).await?;
    Ok(vec![("longest_wait_ms", wait)])
}

fn multi_lock(client: &Client, members: usize) -> RLock {
    client.get_multi_lock((0..members).map(|number| client.get_lock(name(number))))
}
