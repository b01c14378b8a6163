//! A server that is demoted, replaced, or set back to older data.

use crate::support::*;

async fn a_read_only_server_grants_nothing_to_any_user(env: Env<MysqlAlone>) -> Outcome {
    let ordinary = env.user("ALL", "").await;
    for url in [env.urls().remove(0), ordinary] {
        let connected = Client::connect(&url).await?.get_fenced_lock(NAME);
        assert!(is_free(&connected).await?);
        env.run("SET GLOBAL read_only = ON").await;
        let new = Client::connect(&url).await?.get_lock(NAME);
        for lock in [&connected, &new] {
            let message = assert_fails!(lock.try_lock().await, Unavailable);
            assert!(message.contains("read-only"), "{message}");
            assert!(!lock.is_locked().await?);
        }
        let next = begun(new.acquire()).await;
        env.run("SET GLOBAL read_only = OFF").await;
        soon(next).await?.unlock().await?;
    }
    Ok(())
}

async fn a_read_only_server_renews_nothing_and_is_not_written_to(env: Env<MysqlAlone>) -> Outcome {
    let client = env.client(brisk).await;
    let renewed = client.get_lock("renewed").acquire().await?;
    let leased = client.get_lock(NAME).acquire_with_lease(LONG).await?;
    env.run("SET GLOBAL read_only = ON").await;
    let records = "SELECT CONCAT_WS(' ', name, holder, expires_at) FROM ferrisson_locks";
    let before: Vec<String> = env.query(records).await;

    assert_eq!(soon(renewed.lost()).await, LossReason::Unconfirmed);
    let lock = env.lock(usual).await;
    assert_fails!(lock.force_unlock().await, Unavailable);
    let other_tables = Config::new(&env.urls()[0]).mysql_table_prefix("shop_");
    assert_fails!(Client::with_config(other_tables).await, Unavailable);
    let mut unlock = begun(leased.unlock()).await;
    // Long enough for a sweep.
    assert!(timeout(WATCHDOG * 2, &mut unlock).await.is_err());
    assert_eq!(env.query::<String>(records).await, before);

    env.run("SET GLOBAL read_only = OFF").await;
    Ok(soon(unlock).await?)
}

async fn a_holder_checks_its_hold_when_its_server_is_demoted(env: Env<MysqlAlone>) -> Outcome {
    let guard = env.lock(usual).await.acquire_with_lease(LONG).await?;
    eventually!(env.gates().await.len() == 1);
    env.erase(NAME).await;
    env.run("SET GLOBAL read_only = ON").await;
    assert_eq!(timeout(SLACK, guard.lost()).await?, LossReason::Removed);
    env.run("SET GLOBAL read_only = OFF").await;
    Ok(())
}

async fn holders_check_their_holds_after_a_restart(env: Env<MysqlAlone>) -> Outcome {
    let client = env.client(usual).await;
    let kept = client.get_lock("kept").acquire().await?;
    let renewed = client.get_lock("renewed").acquire().await?;
    let leased = client.get_lock("leased").acquire_with_lease(LONG).await?;
    env.run("DELETE FROM ferrisson_locks WHERE name <> 'kept'")
        .await;
    let server = env.clone();
    off_runtime(move || server.server().restart()).await;
    for guard in [renewed, leased] {
        assert_eq!(timeout(SLACK, guard.lost()).await?, LossReason::Removed);
    }
    Ok(kept.unlock().await?)
}

async fn a_holder_checks_its_hold_when_a_silent_server_answers_again(env: Env<Mysql>) -> Outcome {
    let (client, proxy) = env.proxied(impatient).await;
    let guard = client.get_lock(NAME).acquire_with_lease(LONG).await?;
    eventually!(env.gates().await.len() == 1);
    proxy.black_hole();
    env.erase(NAME).await;
    outlast(RESPONSE * 3).await;
    proxy.heal();
    assert_eq!(timeout(SLACK, guard.lost()).await?, LossReason::Removed);
    Ok(())
}

async fn tokens_rise_across_an_old_backup_and_a_lost_table(env: Env<Mysql>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let mut tokens = Vec::new();
    for event in [
        "DO 0",
        "CREATE TABLE backup (PRIMARY KEY (name)) AS SELECT * FROM ferrisson_tokens",
        "REPLACE INTO ferrisson_tokens SELECT * FROM backup",
        "DROP TABLE ferrisson_tokens",
    ] {
        env.run(event).await;
        let guard = soon(lock.acquire()).await?;
        tokens.push(guard.token().unwrap());
        guard.unlock().await?;
    }
    assert!(tokens.is_sorted_by(|x, y| x < y), "{tokens:?}");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_follows_its_host_name_to_another_server() {
    FakeSystem::run(async |system| {
        let old = MysqlServer::start();
        let port = format!("--port={}", old.address().port());
        let _new = MysqlServer::start_with(&["--bind-address=127.0.0.2", &port]);
        let at = async |host| Client::connect(old.url().replace("127.0.0.1", host)).await;
        system.resolve_to(&["127.0.0.1"]);
        let client = at(FakeSystem::HOST).await?;
        let first = client.get_fenced_lock(NAME).acquire().await?;

        // Neither another order nor a part of the addresses is a move, also for the connections of new gates.
        system.resolve_to(&["127.0.0.2 127.0.0.1", "127.0.0.2", "127.0.0.1 127.0.0.2"]);
        let on_old = at("127.0.0.1").await?;
        let mut guards = Vec::new();
        for name in ["a", "b", "c", "d"] {
            guards.push(client.get_lock(name).acquire().await?);
            assert!(on_old.get_lock(name).is_locked().await?);
            assert!(timeout(LEASE, first.lost()).await.is_err());
        }

        system.resolve_to(&["127.0.0.2"]);
        assert_eq!(timeout(SLACK * 2, first.lost()).await?, LossReason::Removed);
        let token = first.token();
        assert_lost!(first.unlock().await, Removed);
        let second = soon(client.get_fenced_lock(NAME).acquire()).await?;
        assert!(second.token() > token);
        assert!(at("127.0.0.2").await?.get_lock(NAME).is_locked().await?);
        Ok(second.unlock().await?)
    });
}

on_mysql!(
    a_holder_checks_its_hold_when_a_silent_server_answers_again,
    tokens_rise_across_an_old_backup_and_a_lost_table,
);

stamp!(
    on_own_mysql,
    MysqlAlone,
    Real,
    a_read_only_server_grants_nothing_to_any_user,
    a_read_only_server_renews_nothing_and_is_not_written_to,
    a_holder_checks_its_hold_when_its_server_is_demoted,
    holders_check_their_holds_after_a_restart,
);
