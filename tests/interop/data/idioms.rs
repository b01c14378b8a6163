//! The idioms whose keys Java's own guards and locks share.

use std::time::Duration;

use ferrisson::Result;

use crate::fleet::{Fleet, LONG_LEASE, Servers, millis};

pub async fn duplicate_marks(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let guard = rust.get_duplicate_guard("submit");
    let java_marks = ["data", "setIfAbsent", "submit", "", &millis(LONG_LEASE)];
    let mark = guard.try_mark(LONG_LEASE).await?.unwrap();
    assert!(!java.get::<bool>(&java_marks));
    assert!(mark.give_back().await?);
    assert!(java.get::<bool>(&java_marks));
    assert!(guard.try_mark(LONG_LEASE).await?.is_none());
    Ok(())
}

pub async fn locks(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let mut java_enters = |name: &str| java.call(&format!("getLock {name} . tryLock")) == "true";
    let lock = rust.get_lock("method");
    let done = lock.run_to_end(async { java_enters("method") }).await?;
    assert!(done.was_held() && !done.value && java_enters("method"));
    let busy = lock.try_run_to_end(Duration::ZERO, None, async {}).await?;
    assert!(busy.is_none());

    let job = rust.get_lock("job");
    let ran = job.try_run_job(LONG_LEASE, LONG_LEASE, async {}).await?;
    assert!(ran.is_some() && !java_enters("job"));

    let election = rust.get_leader_election("scheduler");
    let leadership = election.campaign("rust").await?;
    assert!(!java_enters("scheduler"));
    leadership.resign().await?;
    assert!(java_enters("scheduler"));
    assert_eq!(election.leader().await?, None);
    let won = election.try_campaign("rust", Duration::ZERO).await?;
    assert!(won.is_none());
    Ok(())
}
