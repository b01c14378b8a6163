//! InnoDB's own locks never make one name wait for another.

use mysql_async::prelude::Queryable;

use crate::support::*;

async fn thousands_of_new_names_are_each_won_at_the_first_attempt(env: Env<Mysql>) -> Outcome {
    let mut workers = Vec::new();
    for number in 0..4 {
        let client = env.client(|c| c.response_timeout(PATIENCE)).await;
        for worker in 0..8 {
            let client = client.clone();
            workers.push(task(async move {
                for round in 0..100 {
                    // Neighbours in the index are taken at the same time.
                    let lock = client.get_fenced_lock(format!("{round}/{worker}/{number}"));
                    assert!(is_free(&lock).await?);
                }
                Ok(())
            }));
        }
    }
    all(workers).await
}

async fn the_victim_of_a_deadlock_is_run_again(env: Env<Mysql>) -> Outcome {
    let lock = env.lock(usual).await;
    env.run(
        "CREATE TRIGGER victim BEFORE INSERT ON ferrisson_locks FOR EACH ROW BEGIN \
             SET @tries = COALESCE(@tries, 0) + 1; \
             IF @tries < 3 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF; \
         END",
    )
    .await;
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn a_row_that_another_program_has_locked_holds_up_only_its_name(env: Env<Mysql>) -> Outcome {
    let client = env.client(|c| brisk(impatient(c))).await;
    let mut admin = env.admin().await;
    let insert = "INSERT INTO ferrisson_locks (name, holder, gate, expires_at) \
                  VALUES ('m', '', '', UTC_TIMESTAMP(6))";
    admin.query_drop(format!("BEGIN; {insert}")).await?;
    let stuck = client.get_lock("m");
    assert_fails!(
        timeout(RESPONSE + SLACK, stuck.try_lock()).await?,
        Unavailable
    );
    for neighbour in ["l", "m ", "n"] {
        passes_through(&client.get_lock(neighbour)).await?;
    }
    admin.query_drop("ROLLBACK").await?;
    passes_through(&stuck).await
}

on_mysql!(
    thousands_of_new_names_are_each_won_at_the_first_attempt,
    the_victim_of_a_deadlock_is_run_again,
    a_row_that_another_program_has_locked_holds_up_only_its_name,
);
