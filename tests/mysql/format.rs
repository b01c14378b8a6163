//! What is stored. Other releases read and write the same rows, so none of this may change.

use std::time::UNIX_EPOCH;

use crate::support::*;

/// Holder, gate, token, waiters, and the milliseconds left.
type Record = (String, String, Option<u64>, u32, u64);

async fn record(env: &Mysql) -> Record {
    let select = format!(
        "SELECT holder, gate, token, waiters, TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), expires_at) DIV 1000 \
         FROM ferrisson_locks WHERE name = '{NAME}'"
    );
    env.query(&select).await.pop().expect("there is a record")
}

async fn the_tables_have_the_documented_columns(env: Env<Mysql>) -> Outcome {
    env.client(usual).await;
    let columns: Vec<String> = env
        .query(
            "SELECT CONCAT_WS(' ', table_name, column_name, REGEXP_REPLACE(column_type, 'int[(][0-9]+[)]', 'int')) \
             FROM information_schema.columns WHERE table_schema = DATABASE() \
             ORDER BY table_name, ordinal_position",
        )
        .await;
    let expected = [
        "ferrisson_gates gate varbinary(64)",
        "ferrisson_locks name varbinary(2048)",
        "ferrisson_locks holder varbinary(64)",
        "ferrisson_locks expires_at datetime(6)",
        "ferrisson_locks token bigint unsigned",
        "ferrisson_locks gate varbinary(64)",
        "ferrisson_locks waiters int unsigned",
        "ferrisson_tokens name varbinary(2048)",
        "ferrisson_tokens token bigint unsigned",
    ];
    assert_eq!(columns, expected);
    let schema = include_str!("../../src/backend/mysql/schema.sql");
    assert!(include_str!("../../docs/mysql.md").contains(schema));
    Ok(())
}

async fn a_hold_is_a_committed_record_and_an_uncommitted_gate(env: Env<Mysql>) -> Outcome {
    let client = env.client(usual).await;
    let guard = client.get_fenced_lock(NAME).acquire().await?;
    let (holder, gate, token, waiters, left) = record(&env).await;
    let (client_id, number) = holder.split_once(':').unwrap();
    assert_eq!(client_id, client.id());
    number.parse::<u64>()?;
    assert_eq!((&gate, token, waiters), (&holder, guard.token(), 0));
    let token = token.unwrap();
    let drawn = UNIX_EPOCH + Duration::from_micros(token);
    assert!(drawn.elapsed()? < PATIENCE, "{token}");
    assert!((LONG - PATIENCE..=LONG).contains(&Duration::from_millis(left)));
    eventually!(env.gates().await == [&*gate]);
    let committed: Vec<String> = env.query("SELECT gate FROM ferrisson_gates").await;
    assert_eq!(committed, [""; 0]);

    let next = waiter(&env.lock(usual).await).await;
    eventually!(record(&env).await.3 == 1);
    guard.unlock().await?;
    gets_in(next).await?;
    let records: Vec<String> = env.query("SELECT name FROM ferrisson_locks").await;
    assert_eq!(records, [""; 0]);
    let counters: Vec<(String, u64)> = env.query("SELECT * FROM ferrisson_tokens").await;
    assert_eq!(counters, [(NAME.to_owned(), token)]);
    assert_eq!(client.get_fenced_lock(NAME).get_token().await?, Some(token));
    Ok(())
}

async fn a_hand_over_changes_the_holder_and_keeps_the_gate(env: Env<Mysql>) -> Outcome {
    let lock = env.lock(usual).await;
    // A hand-over is made only early in a run, which a busy machine may miss.
    eventually!({
        let first = lock.acquire().await?;
        // With the same lease, the lock would pass with no request.
        let next = begun(lock.acquire_with_lease(LONG * 2)).await;
        first.unlock().await?;
        let second = next.await?;
        let (holder, gate, ..) = record(&env).await;
        eventually!(env.gates().await == [&*gate]);
        second.unlock().await?;
        holder != gate
    });
    Ok(())
}

async fn rows_written_by_another_program_are_respected(env: Env<Mysql>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    env.run(&format!(
        "INSERT INTO ferrisson_locks (name, holder, gate, expires_at) \
         VALUES ('{NAME}', 'other', X'FF27', UTC_TIMESTAMP(6) + INTERVAL 1 HOUR); \
         INSERT INTO ferrisson_tokens VALUES ('{NAME}', 9000000000000000000)"
    ))
    .await;
    assert!(lock.remain_time_to_live().await? > Some(LONG));
    let next = waiter(&lock).await;
    env.run("UPDATE ferrisson_locks SET expires_at = UTC_TIMESTAMP(6)")
        .await;
    let guard = soon(next).await??;
    assert_eq!(guard.token(), Some(9_000_000_000_000_000_001));
    Ok(guard.unlock().await?)
}

async fn expired_records_are_swept_whoever_left_them(env: Env<Mysql>) -> Outcome {
    let lock = env.lock(brisk).await;
    let guard = lock.acquire_with_lease(LONG).await?;
    let rows: Vec<_> = (0..1234)
        .map(|n| format!("('old {n}', 'dead', 'dead', UTC_TIMESTAMP(6))"))
        .collect();
    let insert = "INSERT INTO ferrisson_locks (name, holder, gate, expires_at) VALUES";
    env.run(&format!("{insert} {}", rows.join(", "))).await;
    let names = "SELECT name FROM ferrisson_locks LIMIT 2";
    eventually!(env.query::<String>(names).await == [NAME]);
    Ok(guard.unlock().await?)
}

on_mysql!(
    the_tables_have_the_documented_columns,
    a_hold_is_a_committed_record_and_an_uncommitted_gate,
    a_hand_over_changes_the_holder_and_keeps_the_gate,
    rows_written_by_another_program_are_respected,
    expired_records_are_swept_whoever_left_them,
);
