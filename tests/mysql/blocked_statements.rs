//! Statements that wait for a backup, a change of schema or another transaction do not pile up on the server.
//!
//! MariaDB ends a waiting statement when its client hangs up, and MySQL does not. The proxy hides the hang-up, so
//! both behave alike here.

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use crate::support::*;

const GLOBAL_READ_LOCK: &str = "FLUSH TABLES WITH READ LOCK";

/// The block lasts as long as the connection.
async fn block(env: &MysqlAlone, statements: &str) -> Outcome<Conn> {
    let mut admin = env.admin().await;
    admin.query_drop(statements).await?;
    Ok(admin)
}

async fn running(env: &MysqlAlone) -> usize {
    env.connections("info LIKE '%ferrisson_%'").await.len()
}

async fn a_try_ends_on_the_server(env: &Env<MysqlAlone>, blocked_by: &str) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    proxy.hide_hang_ups();
    let blocker = block(env, blocked_by).await?;
    assert_fails!(soon(client.get_lock(NAME).try_lock()).await, Unavailable);
    soon(client.shutdown()).await;
    eventually!(running(env).await == 0);
    blocker.disconnect().await?;
    passes_through(&env.lock(usual).await).await
}

async fn a_wait_for_the_global_read_lock_ends(env: Env<MysqlAlone>) -> Outcome {
    a_try_ends_on_the_server(&env, GLOBAL_READ_LOCK).await
}

async fn a_wait_for_a_table_ends(env: Env<MysqlAlone>) -> Outcome {
    a_try_ends_on_the_server(&env, "LOCK TABLES ferrisson_locks WRITE").await
}

async fn a_wait_to_commit_ends(env: Env<MysqlAlone>) -> Outcome {
    // Only MariaDB can block commits alone. MySQL's global read lock blocks them too.
    let version: Vec<String> = env.query("SELECT VERSION()").await;
    let blocked_by = if version[0].contains("MariaDB") {
        "BACKUP STAGE START; BACKUP STAGE BLOCK_COMMIT"
    } else {
        GLOBAL_READ_LOCK
    };
    a_try_ends_on_the_server(&env, blocked_by).await
}

async fn a_wait_for_a_row_ends(env: Env<MysqlAlone>) -> Outcome {
    let insert = format!(
        "BEGIN; INSERT INTO ferrisson_locks (name, holder, gate, expires_at) \
         VALUES ('{NAME}', '', '', UTC_TIMESTAMP())"
    );
    a_try_ends_on_the_server(&env, &insert).await
}

async fn tries_that_time_out_stay_within_the_clients_limit(env: Env<MysqlAlone>) -> Outcome {
    const LIMIT: usize = 6;
    let tune = |config| impatient(config).mysql_max_connections(LIMIT);
    let (client, proxy) = env.proxied(tune).await;
    proxy.hide_hang_ups();
    let blocker = block(&env, GLOBAL_READ_LOCK).await?;
    let locks = ["first", "second"].map(|name| client.get_lock(name));
    for _ in 0..12 {
        for outcome in join_all(locks.iter().map(|lock| lock.try_lock())).await {
            assert_fails!(outcome, Unavailable);
        }
        let running = running(&env).await;
        assert!(running <= LIMIT, "{running} statements wait");
    }
    blocker.disconnect().await?;
    passes_through(&client.get_lock(NAME)).await?;
    // A try that ran after its own undo would stay until its lease ends.
    eventually!(running(&env).await == 0);
    env.run("DELETE FROM ferrisson_locks").await;
    Ok(())
}

stamp!(
    on_mysql,
    MysqlAlone,
    Real,
    a_wait_for_the_global_read_lock_ends,
    a_wait_for_a_table_ends,
    a_wait_to_commit_ends,
    a_wait_for_a_row_ends,
    tries_that_time_out_stay_within_the_clients_limit,
);
