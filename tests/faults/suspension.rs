//! A machine that is suspended, such as a laptop or a paused virtual machine.

use crate::support::*;

const NIGHT: Duration = Duration::from_secs(8 * 3600);

async fn wakes_without_its_locks(system: FakeSystem, url: String) -> Outcome {
    let client = Client::connect(&url).await?;
    let renewed = client.get_lock("renewed").acquire().await?;
    let leased = client.get_lock("leased").acquire_with_lease(LONG).await?;
    let lost = begun(leased.lost()).await;
    system.suspend(NIGHT);
    assert!(!renewed.is_held());
    soon(lost).await;
    assert_lost!(renewed.unlock().await, Unconfirmed);

    // Timers and the clock now differ by a night. Later holds must still be renewed, and end on time.
    let client = Client::with_config(brisk(Config::new(url))).await?;
    let renewed = client.get_lock("later").acquire().await?;
    let _ending = client.get_lock(NAME).acquire_with_lease(LEASE).await?;
    passes_through(&client.get_lock(NAME)).await?;
    outlast(WATCHDOG).await;
    Ok(renewed.unlock().await?)
}

#[test]
fn a_holder_on_redis_wakes_without_its_locks() {
    FakeSystem::run(async |system| {
        let server = RedisServer::start();
        wakes_without_its_locks(system, server.url()).await
    });
}

#[test]
#[cfg(feature = "mysql")]
fn a_holder_on_mysql_wakes_without_its_locks() {
    FakeSystem::run(async |system| {
        let fixture = Mysql::start().await;
        wakes_without_its_locks(system, fixture.urls().remove(0)).await
    });
}

#[test]
#[cfg(feature = "zookeeper")]
fn a_holder_on_zookeeper_wakes_without_its_locks() {
    FakeSystem::run(async |system| {
        let fixture = ZooKeeper::start().await;
        wakes_without_its_locks(system, fixture.urls().remove(0)).await
    });
}
