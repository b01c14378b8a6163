//! Errors that do not say whether the statement was committed.

use crate::support::*;

/// The time limits of MariaDB and MySQL, an interruption, a failed commit, and a number of some later release.
const UNCLEAR: [u16; 5] = [1969, 3024, 1317, 1180, 60_000];

async fn an_attempt_with_an_unclear_error_is_undone(env: Env<Mysql>) -> Outcome {
    let (client, replies) = env.tapped().await;
    let lock = client.get_lock(NAME);
    for code in UNCLEAR {
        replies.fail_next_write(code);
        let message = assert_fails!(lock.try_lock().await, Unavailable);
        assert!(message.contains(&code.to_string()), "{message}");
        eventually!(env.leftovers().await.is_empty(), "{code} left the lock");
    }
    Ok(())
}

async fn a_release_with_an_unclear_error_is_no_loss(env: Env<Mysql>) -> Outcome {
    let (client, replies) = env.tapped().await;
    for code in UNCLEAR {
        let guard = client.get_lock(NAME).acquire().await?;
        replies.fail_next_write(code);
        guard.unlock().await?;
    }
    Ok(())
}

on_mysql!(
    an_attempt_with_an_unclear_error_is_undone,
    a_release_with_an_unclear_error_is_no_loss,
);
