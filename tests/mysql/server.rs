//! A server that is killed, frozen, or set up in an unusual way.

use crate::support::*;

async fn holds_and_tokens_survive_a_crash_of_the_server(env: Env<MysqlAlone>) -> Outcome {
    let a = env.client(usual).await.get_fenced_lock(NAME);
    let b = env.client(usual).await.get_fenced_lock(NAME);
    let first = a.acquire().await?;
    let mut next = waiter(&b).await;
    eventually!(env.blocked().await.len() == 1);
    let server = env.clone();
    off_runtime(move || server.server().restart()).await;
    assert!(timeout(WATCHDOG, &mut next).await.is_err());
    let token = first.token();
    soon(first.unlock()).await?;
    let second = soon(next).await??;
    assert!(second.token() > token);
    Ok(second.unlock().await?)
}

async fn calls_to_a_frozen_server_fail_on_time(env: Env<MysqlAlone>) -> Outcome {
    let lock = env.lock(|c| brisk(impatient(c))).await;
    env.server().freeze();
    for wait in [NO_WAIT, BRIEF] {
        let call = timeout(wait + RESPONSE + SLACK, lock.try_lock_for(wait));
        assert_fails!(call.await?, Unavailable);
    }
    env.server().thaw();
    passes_through(&lock).await
}

async fn the_servers_defaults_for_sessions_change_nothing(env: Env<MysqlAlone>) -> Outcome {
    let west = env.lock(usual).await;
    env.run(
        "SET GLOBAL autocommit = 0, GLOBAL completion_type = 'CHAIN', GLOBAL time_zone = '+09:00', \
             GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'; \
         SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    )
    .await;
    let east = env.lock(usual).await;
    for (a, b) in [(&east, &west), (&west, &east), (&east, &west)] {
        let guard = a.acquire().await?;
        let left = b.remain_time_to_live().await?.unwrap();
        assert!((LONG - PATIENCE..=LONG).contains(&left), "{left:?}");
        let next = waiter(b).await;
        eventually!(env.blocked().await.len() == 1);
        guard.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

async fn a_binary_log_of_statements_is_a_config_error(env: Env<MysqlAlone>) -> Outcome {
    env.run("SET GLOBAL binlog_format = 'STATEMENT'").await;
    let lock = env.lock(usual).await;
    let message = assert_fails!(soon(lock.acquire()).await, Config);
    assert!(message.contains("BINLOG_FORMAT"), "{message}");
    Ok(())
}

stamp!(
    on_mysql,
    MysqlAlone,
    Real,
    holds_and_tokens_survive_a_crash_of_the_server,
    calls_to_a_frozen_server_fail_on_time,
    the_servers_defaults_for_sessions_change_nothing,
    a_binary_log_of_statements_is_a_config_error,
);
