//! A client whose wall clock is wrong. The test starts itself again under `faketime`.

use std::env;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::*;

const URL_VARIABLE: &str = "FERRISSON_TEST_SKEWED_URL";
const TEST: &str = "deployments::wall_clock::a_clock_a_minute_ahead_changes_no_lease";

/// Shorter than the skew.
const HALF_A_MINUTE: Duration = Duration::from_secs(30);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs faketime: tests/run installs it and runs this"]
async fn a_clock_a_minute_ahead_changes_no_lease() -> Outcome {
    if let Ok(url) = env::var(URL_VARIABLE) {
        return as_the_skewed_client(&url).await;
    }
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let guard = client
        .get_lock(NAME)
        .acquire_with_lease(HALF_A_MINUTE)
        .await?;

    let mut child = Command::new("faketime");
    child
        .args(["-m", "--exclude-monotonic", "-f", "+60s"])
        .arg(env::current_exe()?)
        .args([TEST, "--exact", "--ignored"])
        .env(URL_VARIABLE, server.url());
    let output = off_runtime(move || child.output()).await;
    let output = output.expect("faketime is installed: run `apt-get install faketime`");
    assert!(output.status.success(), "{output:?}");

    let left = client.get_lock("skewed").remain_time_to_live().await?;
    assert!(left.is_some_and(|left| left <= HALF_A_MINUTE), "{left:?}");
    Ok(guard.unlock().await?)
}

async fn as_the_skewed_client(url: &str) -> Outcome {
    let (server_time, _): (u64, u64) = redis::cmd("TIME").query(&mut redis::Client::open(url)?)?;
    assert!(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() >= server_time + 59);

    let client = Client::with_config(brisk(Config::new(url))).await?;
    assert!(!soon(client.get_lock(NAME).try_lock_for(BRIEF)).await?);
    let renewed = client.get_lock("renewed").acquire().await?;
    outlast(WATCHDOG).await;
    renewed.unlock().await?;
    // Its deadline is on the server's clock.
    assert!(
        client
            .get_count_down_latch("latch")
            .try_set_count(1)
            .await?
    );
    Ok(client
        .get_lock("skewed")
        .lock_with_lease(HALF_A_MINUTE)
        .await?)
}
