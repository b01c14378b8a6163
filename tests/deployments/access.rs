//! Logins, and users with few permissions.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use ferrisson::{PubSub, RateType};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{assert_wakes, assert_works};
use crate::support::*;

const MANUAL: &str = include_str!("../../docs/redis.md");
const USER: &str = "team@shop:1/ü,%";
const PASSWORD: &str = "p@ss/w:rd, #?%41&\"é🔒";
const ALL: [&str; 3] = ["~*", "&*", "+@all"];

fn with_login(url: &str, user: &str, password: &str) -> String {
    let [user, password] = [user, password].map(|s| utf8_percent_encode(s, NON_ALPHANUMERIC));
    url.replace("://", &format!("://{user}:{password}@"))
}

/// Adds a user, and leaves the default one only what the test and the servers need among themselves.
fn add_user(server: &RedisServer, user: &str, password: &str, rules: &[&str]) {
    let password = format!(">{password}");
    server.insist::<()>(&[&["ACL", "SETUSER", user, "reset", "on", &password], rules].concat());
    server.insist::<()>(&["ACL", "SETUSER", "default", "-@scripting"]);
}

/// The words of the manual's `ACL SETUSER` command, and the settings of a client that it is meant for.
fn documented_acl() -> (Vec<&'static str>, impl Fn(Config) -> Config + Send + Sync) {
    let mut blocks = MANUAL.split("```text\n");
    let block = blocks.find(|block| block.starts_with("ACL SETUSER"));
    let (command, _) = block
        .expect("the manual has an ACL")
        .split_once("```")
        .unwrap();
    let words: Vec<&str> = command.split_whitespace().collect();
    let after = |sign| {
        words
            .iter()
            .find_map(|word| word.strip_prefix(sign))
            .unwrap()
    };
    let (user, password, prefix) = (words[2], after('>'), after('~').trim_end_matches('*'));
    let tune = move |c: Config| c.username(user).password(password).name_prefix(prefix);
    (words, tune)
}

/// Runs every operation of the lock's script.
async fn use_everything(a: &Client, b: &Client) -> Outcome {
    a.ping().await?;
    let (a, b) = (a.get_fenced_lock(NAME), b.get_fenced_lock(NAME));
    assert_wakes(&a, &a).await?;
    use_lock(&a, &b).await
}

/// Runs the scripts of the other objects.
async fn use_the_family(a: &Client, b: &Client) -> Outcome {
    let (fair, sides) = (a.get_fair_lock("fair"), a.get_read_write_lock("sides"));
    use_lock(&fair, &b.get_fair_lock("fair")).await?;
    assert_wakes(&fair, &fair).await?;
    let other = b.get_read_write_lock("sides");
    use_lock(&sides.write_lock(), &other.write_lock()).await?;
    assert_wakes(&sides.write_lock(), &other.read_lock()).await?;
    let _short = sides.read_lock().acquire_with_lease(LEASE).await?;
    assert_wakes(&other.read_lock(), &sides.write_lock()).await?;

    let (semaphore, latch) = (a.get_semaphore("plain"), a.get_count_down_latch("latch"));
    semaphore.try_set_permits(2).await?;
    semaphore.acquire_guard(1).await?.release().await?;
    let permits = a.get_permit_expirable_semaphore("expirable");
    permits.set_permits(2).await?;
    let id = permits.acquire_with_lease(LONG).await?;
    assert!(permits.update_lease_time(&id, LONG).await? && permits.try_release(&id).await?);
    latch.try_set_count(1).await?;
    latch.count_down().await?;
    let limiter = a.get_rate_limiter("limiter");
    limiter.set_rate(RateType::Overall, 1, LONG).await?;
    assert!(limiter.try_acquire(1, NO_WAIT).await? && !limiter.try_acquire(1, NO_WAIT).await?);
    assert!(limiter.expire_at(SystemTime::now() + LONG).await? && limiter.clear_expire().await?);
    assert!(semaphore.delete().await? && permits.delete().await? && limiter.delete().await?);
    Ok(())
}

async fn use_lock(a: &RLock, b: &RLock) -> Outcome {
    assert_wakes(a, b).await?;
    a.lock().await?;
    a.lock_with_lease(LONG).await?;
    assert_eq!(a.hold_count().await?, 2);
    assert!(b.remain_time_to_live().await?.is_some());
    a.unlock().await?;
    a.unlock().await?;
    let guard = a.acquire().await?;
    guard.extend(LONG * 2).await?;
    guard.release_after(LONG).await?;
    assert!(b.force_unlock().await?);
    Ok(())
}

fn assert_nothing_was_denied(server: &RedisServer) {
    let denied: Vec<redis::Value> = server.insist(&["ACL", "LOG"]);
    assert_eq!(denied, []);
}

async fn the_acl_in_the_manual_is_enough_on_one_server(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let (acl, tune) = documented_acl();
    env.run(&acl);
    let url = [format!("{}/1", env.urls()[0])];
    let (a, b) = (
        env.client_at(&url, &tune).await,
        env.client_at(&url, &tune).await,
    );
    use_everything(&a, &b).await?;
    use_the_family(&a, &b).await?;
    assert_nothing_was_denied(&env.server());
    Ok(())
}

async fn the_acl_in_the_manual_is_enough(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    let (acl, tune) = documented_acl();
    env.run_everywhere(&acl);
    for family in [PubSub::Auto, PubSub::Plain] {
        let tune = |c: Config| tune(c).pub_sub(family);
        let (a, b) = (env.client(tune).await, env.client(tune).await);
        use_everything(&a, &b).await?;
        use_the_family(&a, &b).await?;
    }
    env.operate(|servers| servers.nodes().iter().for_each(assert_nothing_was_denied));
    Ok(())
}

async fn a_user_with_one_prefix_and_scripts_alone_can_lock(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let keys = ["~shop:*", "~redisson_lock_token:{shop:*"];
    let commands = ["+@all", "-@pubsub", "-wait", "-info", "-client"];
    add_user(
        &env.server(),
        "app",
        "secret",
        &[&keys[..], &commands].concat(),
    );
    let login = |c: Config| c.username("app").password("secret");
    let tune = |c| login(c).name_prefix("shop:");
    use_everything(&*env.client(tune).await, &*env.client(tune).await).await?;
    assert_fails!(soon(env.lock(login).await.lock()).await, Config);
    Ok(())
}

async fn any_login_fits_in_a_url(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    env.operate(|servers| {
        let nodes = servers.nodes().iter();
        nodes.for_each(|node| add_user(node, USER, PASSWORD, &ALL));
    });
    let url = &env.urls()[0];
    assert_works(Config::new(with_login(url, USER, PASSWORD))).await?;
    let wrong = soon(Client::connect(with_login(url, USER, "hunter2"))).await;
    assert!(!format!("{wrong:?}").contains("hunter2"), "{wrong:?}");
    assert_fails!(wrong, Config);
    Ok(())
}

async fn sentinels_have_a_login_of_their_own(env: Env<SentinelAlone>) -> Outcome {
    needs!(Acl);
    let (_, sentence) = MANUAL.split_once("A sentinel's user needs").unwrap();
    let quoted = sentence.split_once('.').unwrap().0.split('`');
    let rules: Vec<&str> = quoted.skip(1).step_by(2).collect();
    env.operate(|servers| {
        servers.calm_down();
        for sentinel in &servers.sentinels {
            add_user(sentinel, USER, PASSWORD, &rules);
            sentinel.insist::<()>(&["ACL", "SETUSER", "default", "off"]);
        }
    });
    let config = Config::new(env.urls().remove(0));
    assert_works(config.clone().sentinel_login(USER, PASSWORD)).await?;
    for wrong in [config.clone(), config.sentinel_login(USER, "hunter2")] {
        let shown = format!("{wrong:?}");
        let message = assert_fails!(soon(Client::with_config(wrong)).await, Config);
        assert!(!(shown + &message).contains("hunter2"));
    }
    Ok(())
}

async fn each_new_connection_asks_for_the_current_token(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let token = Arc::new(Mutex::new(None::<String>));
    let rotate = |new: &str| {
        add_user(&env.server(), "app", new, &ALL);
        *token.lock() = Some(new.to_owned());
        env.run(&["CLIENT", "KILL", "USER", "app"]);
    };
    let tune = |config: Config| {
        let token = token.clone();
        config.credentials(move || {
            let login = token.lock().clone().map(|token| ("app".to_owned(), token));
            async { login.ok_or_else(|| io::Error::other("the vault is sealed")) }
        })
    };
    let sealed = Client::with_config(tune(Config::new(env.urls().remove(0)))).await;
    let message = sealed.unwrap_err().to_string();
    assert!(message.contains("the vault is sealed"), "{message}");

    rotate("first");
    let renewed = env.client(|c| brisk(tune(c))).await.get_lock("renewed");
    let renewed = renewed.acquire().await?;
    let guard = env.lock(tune).await.acquire().await?;
    let next = waiter(&env.lock(tune).await).await;
    rotate("second");
    outlast(WATCHDOG).await;
    renewed.unlock().await?;
    guard.unlock().await?;
    gets_in(next).await?;

    // The callback lags behind the server.
    let lock = env.lock(tune).await;
    add_user(&env.server(), "app", "third", &ALL);
    env.run(&["CLIENT", "KILL", "USER", "app"]);
    let next = waiter(&lock).await;
    eventually!(!env.query::<Vec<redis::Value>>(&["ACL", "LOG"]).is_empty());
    *token.lock() = Some("third".to_owned());
    gets_in(next).await
}

async fn a_callback_that_hangs_is_unavailable_on_time(env: Env<Redis>) -> Outcome {
    let never = std::future::pending::<io::Result<(String, String)>>;
    let config = impatient(Config::new(env.urls().remove(0))).credentials(never);
    assert_fails!(
        timeout(RESPONSE + SLACK, Client::with_config(config)).await?,
        Unavailable
    );
    Ok(())
}

on_redis!(
    the_acl_in_the_manual_is_enough_on_one_server,
    a_user_with_one_prefix_and_scripts_alone_can_lock,
    each_new_connection_asks_for_the_current_token,
    a_callback_that_hangs_is_unavailable_on_time,
);
on_own_deployments!(the_acl_in_the_manual_is_enough, any_login_fits_in_a_url);
stamp!(
    sentinels,
    SentinelAlone,
    Real,
    sentinels_have_a_login_of_their_own
);
