//! URLs, passwords, and servers that are not there.

use crate::support::*;

const PASSWORD: &str = "p@ss/w:rd";
const PASSWORD_IN_URL: &str = "p%40ss%2Fw%3Ard";

fn assert_hides(shown: &str, secret: &str) {
    assert!(!shown.contains(secret), "{shown}");
}

async fn a_url_that_makes_no_sense_is_a_config_error(env: Env<Redis>) -> Outcome {
    let at = env.server().address();
    let urls = [
        String::new(),
        at.to_string(),
        format!("http://{at}"),
        "redis://".into(),
        "redis://:hunter2@127.0.0.1:port".into(),
        "redis://:hunter2@127.0.0.1:65536".into(),
        format!("redis://:hunter2@{at}/first"),
        format!("redis://{at}/-1"),
        format!("redis://{at}/99"),
    ];
    for url in urls {
        let result = soon(Client::connect(&url)).await;
        assert_hides(&format!("{result:?}"), "hunter2");
        assert!(
            matches!(result, Err(Error::Config { .. })),
            "{url}: {result:?}"
        );
    }
    Ok(())
}

async fn the_url_picks_the_database(env: Env<Redis>) -> Outcome {
    let url = format!("{}/3", env.urls()[0]);
    let lock = Client::connect(url).await?.get_lock(NAME);
    let guard = lock.acquire().await?;
    assert!(
        env.query::<String>(&["INFO", "keyspace"])
            .contains("db3:keys=1")
    );
    assert!(is_free(&env.lock(usual).await).await?);
    let next = waiter(&lock).await;
    drop(guard);
    gets_in(next).await
}

async fn a_wrong_or_missing_password_is_a_config_error_that_hides_it(_: Env<Redis>) -> Outcome {
    let server = RedisServer::start_with(&["--requirepass", PASSWORD]);
    let at = server.address();
    let configs = [
        Config::new(server.url()),
        Config::new(server.url()).password("hunter2"),
        Config::new(format!("redis://:hunter2@{at}")),
        Config::new(format!("redis://nobody:hunter2@{at}")),
    ];
    for config in configs {
        assert_hides(&format!("{config:?}"), "hunter2");
        let result = soon(Client::with_config(config)).await;
        assert_hides(&format!("{result:?}"), "hunter2");
        assert_hides(&assert_fails!(result, Config), "hunter2");
    }
    Ok(())
}

async fn every_connection_logs_in_with_the_given_user(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let rule = format!(">{PASSWORD}");
    env.run(&["ACL", "SETUSER", "app", "on", &rule, "~*", "&*", "+@all"]);
    let at = env.server().address();
    let configs = [
        Config::new(format!("redis://app:{PASSWORD_IN_URL}@{at}")),
        Config::new(format!("redis://{at}"))
            .username("app")
            .password(PASSWORD),
    ];
    for config in configs {
        let client = Client::with_config(config).await?;
        let lock = client.get_lock(NAME);
        let guard = env.lock(usual).await.acquire().await?;
        let next = waiter(&lock).await;
        eventually!(env.channels().len() == 1);
        guard.unlock().await?;
        let guard = soon(next).await??;
        let shown = format!("{client:?} {lock:?} {guard:?}");
        assert_hides(&shown, PASSWORD);
        assert_hides(&shown, PASSWORD_IN_URL);
        drop(guard);
        eventually!(env.keys().is_empty());
        let connections = env.connections_of(client.id());
        assert!(!connections.is_empty());
        assert!(
            connections.iter().all(|line| line.contains(" user=app ")),
            "{connections:?}"
        );
    }
    Ok(())
}

async fn a_user_who_may_not_run_scripts_gets_a_config_error_at_once(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    env.run(&[
        "ACL",
        "SETUSER",
        "app",
        "on",
        ">secret",
        "~*",
        "&*",
        "+@all",
        "-@scripting",
    ]);
    let config = Config::new(env.urls().remove(0))
        .username("app")
        .password("secret");
    let first_use = async {
        Client::with_config(config)
            .await?
            .get_lock(NAME)
            .lock()
            .await
    };
    assert_fails!(soon(first_use).await, Config);
    Ok(())
}

async fn connecting_to_a_dead_or_frozen_server_is_unavailable(env: Env<Redis>) -> Outcome {
    let at = env.server().address();
    let connect = || {
        let config = impatient(Config::new(format!("redis://:hunter2@{at}")));
        timeout(RESPONSE + SLACK, Client::with_config(config))
    };
    env.server().freeze();
    assert_fails!(connect().await?, Unavailable);
    env.server().kill();
    let message = assert_fails!(connect().await?, Unavailable);
    assert!(message.contains(&at.to_string()), "{message}");
    assert_hides(&message, "hunter2");
    env.server().restart();
    Ok(())
}

async fn a_client_fails_on_time_while_its_server_is_away_and_recovers(env: Env<Redis>) -> Outcome {
    let lock = env.lock(|c| brisk(impatient(c))).await;
    let attempt = || timeout(BRIEF + RESPONSE + SLACK, lock.try_lock_for(BRIEF));
    passes_through(&lock).await?;

    env.server().freeze();
    assert_fails!(attempt().await?, Unavailable);
    env.server().thaw();
    passes_through(&lock).await?;

    env.server().kill();
    let error = attempt().await?.unwrap_err();
    assert!(std::error::Error::source(&error).is_some(), "{error:?}");
    assert_fails!(Err::<(), _>(error), Unavailable);
    env.server().restart();
    passes_through(&lock).await
}

async fn a_connection_that_was_closed_while_idle_costs_no_call(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let lock = client.get_lock(NAME);
    passes_through(&lock).await?;
    env.run(&["CLIENT", "KILL", "TYPE", "normal"]);
    // Time for the hang-up to arrive.
    sleep(BRIEF).await;
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn a_server_that_turned_read_only_is_dialled_again(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let lock = client.get_lock(NAME);
    let primary = RedisServer::start();
    env.run(&[
        "REPLICAOF",
        "127.0.0.1",
        &primary.address().port().to_string(),
    ]);
    assert_fails!(lock.try_lock().await, Unavailable);
    eventually!(
        env.connections_of(client.id()).is_empty(),
        "the connection was kept"
    );
    env.run(&["REPLICAOF", "NO", "ONE"]);
    passes_through(&lock).await
}

on_redis!(
    a_url_that_makes_no_sense_is_a_config_error,
    the_url_picks_the_database,
    a_wrong_or_missing_password_is_a_config_error_that_hides_it,
    every_connection_logs_in_with_the_given_user,
    a_user_who_may_not_run_scripts_gets_a_config_error_at_once,
    connecting_to_a_dead_or_frozen_server_is_unavailable,
    a_client_fails_on_time_while_its_server_is_away_and_recovers,
    a_connection_that_was_closed_while_idle_costs_no_call,
    a_server_that_turned_read_only_is_dialled_again,
);
