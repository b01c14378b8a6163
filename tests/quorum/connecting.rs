//! The list of members, and their settings.

use ferrisson::RedLock;

use crate::support::*;

async fn a_server_that_is_listed_twice_is_refused(env: Env<RedLock3>) -> Outcome {
    let urls = env.urls();
    let (_proxy, aliases) = env.proxy();
    for twin in [
        urls[0].clone(),
        aliases[0].clone(),
        format!("{}/1", urls[0]),
    ] {
        let message = assert_fails!(RedLock::connect([&urls[0], &urls[1], &twin]).await, Config);
        assert!(message.contains("twice"), "{message}");
    }
    assert_fails!(
        RedLock::connect(["memory://a", "memory://b", "memory://a"]).await,
        Config
    );
    RedLock::connect(["memory://"; 3]).await?;
    Ok(())
}

async fn a_server_that_hides_its_identity_is_still_found_twice(env: Env<RedLock3>) -> Outcome {
    needs!(Acl);
    for member in &env.members {
        member.run(&["ACL", "SETUSER", "default", "-info"]);
    }
    let (urls, (_proxy, aliases)) = (env.urls(), env.proxy());
    let message = assert_fails!(
        RedLock::connect([&urls[0], &urls[1], &aliases[0]]).await,
        Config
    );
    assert!(message.contains("twice"), "{message}");
    passes_through(&env.lock(usual).await).await
}

async fn members_must_exist_and_agree_on_lock_settings(env: Env<RedLock3>) -> Outcome {
    assert_fails!(RedLock::connect([""; 0]).await, Config);
    let configs = |tune: fn(Config) -> Config| {
        let mut configs: Vec<Config> = env.urls().iter().map(Config::new).collect();
        configs[2] = tune(configs[2].clone());
        configs
    };
    let message = assert_fails!(RedLock::with_configs(configs(brisk)).await, Config);
    assert!(message.contains("lock_watchdog_timeout"), "{message}");
    RedLock::with_configs(configs(impatient)).await?;
    Ok(())
}

async fn one_wrong_password_is_not_hidden_by_the_majority(env: Env<RedLock3>) -> Outcome {
    let mut urls = env.urls();
    urls[1] = urls[1].replace("//", "//nobody:hunter2@");
    let message = assert_fails!(RedLock::connect(&urls).await, Config);
    assert!(
        message.contains(&env.urls()[1]) && !message.contains("hunter2"),
        "{message}"
    );
    Ok(())
}

stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    a_server_that_is_listed_twice_is_refused,
    a_server_that_hides_its_identity_is_still_found_twice,
    members_must_exist_and_agree_on_lock_settings,
    one_wrong_password_is_not_hidden_by_the_majority,
);
