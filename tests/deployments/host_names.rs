//! A host name that comes to lead to another server, as after a managed service's failover.

use crate::support::*;

const OLD: &str = "127.0.0.1";
const NEW: &str = "127.0.0.2";

/// Two servers on one port, at the old address and at the new one, and the URL with their name.
fn two_servers() -> ([RedisServer; 2], String) {
    let old = RedisServer::start();
    let port = old.address().port().to_string();
    let new = RedisServer::start_with(&["--bind", NEW, "--port", &port]);
    ([old, new], format!("redis://{}:{port}", FakeSystem::HOST))
}

#[test]
fn a_client_follows_its_name_and_checks_its_holds_there() {
    FakeSystem::run(async |system| {
        let (_servers, url) = two_servers();
        system.resolve_to(&[OLD]);
        let early = Client::with_config(Config::new(&url).lock_watchdog_timeout(LONG)).await?;
        let left_behind = early.get_lock("left behind").acquire().await?;

        system.resolve_to(&[NEW]);
        let late = Client::connect(&url).await?;
        soon(left_behind.lost()).await;
        let guard = late.get_lock(NAME).acquire_with_lease(LONG).await?;
        assert!(!early.get_lock(NAME).try_lock().await?);
        let next = waiter(&early.get_lock(NAME)).await;
        guard.unlock().await?;
        gets_in(next).await
    });
}

#[test]
fn answers_that_rotate_or_fail_end_no_connection() {
    FakeSystem::run(async |system| {
        let ([old, _new], url) = two_servers();
        system.resolve_to(&[OLD]);
        let client = Client::connect(&url).await?;
        let guard = client.get_lock(NAME).acquire().await?;
        let greetings = old.calls("client|setname");
        let both = format!("{NEW} {OLD}");
        for answers in [&[&both, NEW, NEW, OLD][..], &[]] {
            system.resolve_to(answers);
            outlast(Duration::from_secs(1)).await;
        }
        assert!(client.get_lock(NAME).is_locked().await?);
        assert_eq!(old.calls("client|setname"), greetings);
        Ok(guard.unlock().await?)
    });
}

#[test]
fn an_address_that_refuses_is_passed_over() {
    FakeSystem::run(async |system| {
        let server = RedisServer::start();
        system.resolve_to(&[&format!("{NEW} {OLD}")]);
        let url = format!("redis://{}:{}", FakeSystem::HOST, server.address().port());
        passes_through(&Client::connect(url).await?.get_lock(NAME)).await
    });
}
