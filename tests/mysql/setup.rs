//! Making the tables, and users who may do only so much.

use futures_util::future::try_join_all;

use crate::support::*;

const DATA_ONLY: &str = "SELECT, INSERT, UPDATE, DELETE";

async fn clients_that_start_together_all_find_their_tables(env: Env<Mysql>) -> Outcome {
    let config = Config::new(&env.urls()[0]).response_timeout(PATIENCE);
    let clients = try_join_all((0..8).map(|_| Client::with_config(config.clone()))).await?;
    for client in clients {
        passes_through(&client.get_fenced_lock(NAME)).await?;
    }
    Ok(())
}

async fn another_prefix_is_another_set_of_locks(env: Env<Mysql>) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    for prefix in ["shop_2_", "", &"p".repeat(48)] {
        let lock = env.lock(|c| c.mysql_table_prefix(prefix)).await;
        assert!(is_free(&lock).await?);
        let tables: Vec<String> = env.query("SHOW TABLES").await;
        for table in ["locks", "gates", "tokens"] {
            assert!(tables.contains(&format!("{prefix}{table}")), "{tables:?}");
        }
    }
    Ok(guard.unlock().await?)
}

async fn a_user_who_may_not_create_is_given_the_statements(env: Env<Mysql>) -> Outcome {
    let config = Config::new(env.user(DATA_ONLY, "").await).mysql_table_prefix("shop_");
    let message = assert_fails!(Client::with_config(config.clone()).await, Config);
    assert!(!message.contains("secret"), "{message}");
    let (_, statements) = message.split_once('\n').unwrap();
    env.run(statements).await;
    passes_through(&Client::with_config(config).await?.get_fenced_lock(NAME)).await
}

async fn a_wrong_password_or_database_is_a_config_error(env: Env<Mysql>) -> Outcome {
    let url = env.user("ALL", "").await;
    let wrong = Config::new(&url).password("mistaken");
    let message = assert_fails!(Client::with_config(wrong).await, Config);
    assert!(message.contains("Access denied") && !message.contains("mistaken"));
    let mut missing = env.urls()[0].clone();
    missing.insert_str(missing.find('?').unwrap_or(missing.len()), "_missing");
    assert!(assert_fails!(Client::connect(missing).await, Config).contains("Unknown database"));
    Ok(())
}

async fn a_mariadb_user_with_an_ed25519_password_logs_in(env: Env<Mysql>) -> Outcome {
    let url = env.user("ALL", "").await;
    let user = url["mysql://".len()..].split(':').next().unwrap();
    let version: Vec<String> = env.query("SELECT VERSION()").await;
    // MySQL has no such plugin. Its own default is tested by every other login.
    if version[0].contains("MariaDB") {
        env.run(&format!(
            "INSTALL SONAME 'auth_ed25519'; ALTER USER {user} IDENTIFIED VIA ed25519 USING PASSWORD('secret')"
        ))
        .await;
    }
    passes_through(&Client::connect(&url).await?.get_lock(NAME)).await
}

async fn a_user_who_may_only_read_is_refused_and_not_told_busy(env: Env<Mysql>) -> Outcome {
    env.client(usual).await;
    let client = Client::connect(env.user("SELECT", "").await).await?;
    assert!(!client.get_lock(NAME).is_locked().await?);
    assert_fails!(soon(client.get_lock(NAME).acquire()).await, Config);
    Ok(())
}

async fn a_table_of_another_shape_is_a_config_error(env: Env<Mysql>) -> Outcome {
    env.run("CREATE TABLE shop_locks (id INT PRIMARY KEY)")
        .await;
    let lock = env.lock(|c| c.mysql_table_prefix("shop_")).await;
    assert!(assert_fails!(soon(lock.acquire()).await, Config).contains("Unknown column"));
    Ok(())
}

async fn a_table_that_was_dropped_is_made_again(env: Env<Mysql>) -> Outcome {
    let lock = env.lock(usual).await;
    env.run("DROP TABLE ferrisson_locks").await;
    assert!(assert_fails!(lock.try_lock().await, Unavailable).contains("ferrisson_locks"));
    passes_through(&lock).await
}

async fn another_user_sees_a_lock_and_can_force_it(env: Env<Mysql>) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    let client = Client::connect(env.user(DATA_ONLY, "").await).await?;
    let lock = client.get_lock(NAME);
    assert!(lock.is_locked().await?);
    assert!(lock.remain_time_to_live().await? > Some(LONG - PATIENCE));
    assert!(lock.force_unlock().await?);
    assert!(is_free(&lock).await?);
    assert_lost!(guard.unlock().await, Removed);
    Ok(())
}

on_mysql!(
    clients_that_start_together_all_find_their_tables,
    another_prefix_is_another_set_of_locks,
    a_user_who_may_not_create_is_given_the_statements,
    a_wrong_password_or_database_is_a_config_error,
    a_mariadb_user_with_an_ed25519_password_logs_in,
    a_user_who_may_only_read_is_refused_and_not_told_busy,
    a_table_of_another_shape_is_a_config_error,
    a_table_that_was_dropped_is_made_again,
    another_user_sees_a_lock_and_can_force_it,
);
