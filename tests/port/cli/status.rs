//! `status`, `list` and `unlock` on each kind of lock, and the library's calls behind them.

use std::time::Duration;

use ferrisson::{Client, Config, Error, LockGuard, LockKind, LockStatus, RLock};
use harness::redis_server::RedisServer;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{Cli, OTHER};

const OWNER: &str = "0b9c3f0e-5a57-4c1e-9d0a-6f1f4f6f2b11:42";
const PATIENCE: Duration = Duration::from_secs(30);

/// Its waiters get a lock in time only if they are woken.
pub async fn connect(url: &str) -> Client {
    let config = Config::new(url).lock_watchdog_timeout(Duration::from_secs(3600));
    Client::with_config(config).await.unwrap()
}

fn waiter(lock: RLock) -> JoinHandle<LockGuard> {
    tokio::spawn(async move { lock.acquire().await.unwrap() })
}

async fn woken(waiter: JoinHandle<LockGuard>) -> LockGuard {
    timeout(PATIENCE, waiter).await.unwrap().unwrap()
}

async fn with_waiters(client: &Client, name: &str, waiters: usize) -> LockStatus {
    let look = async {
        loop {
            let status = client.lock_status(name).await.unwrap();
            if status.waiters == Some(waiters) {
                return status;
            }
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, look).await.expect("that many wait")
}

fn readers(status: &LockStatus) -> Vec<bool> {
    status.holders.iter().map(|it| it.is_reader).collect()
}

/// `force` is `unlock --force`, or what stands in for it.
pub async fn assert_shows_and_frees_a_read_write_lock(url: &str, force: impl AsyncFn(RLock)) {
    let (one, other) = (connect(url).await, connect(url).await);
    let [ours, theirs] = [&one, &other].map(|client| client.get_read_write_lock("catalog"));
    let _first = ours.read_lock().acquire().await.unwrap();
    let _second = connect(url)
        .await
        .get_read_write_lock("catalog")
        .read_lock()
        .acquire()
        .await
        .unwrap();
    let writer = waiter(theirs.write_lock().clone());
    let status = with_waiters(&one, "catalog", 1).await;
    assert_eq!(
        (status.kind, readers(&status)),
        (LockKind::ReadWrite, vec![true, true])
    );
    assert_eq!(
        one.list_locks("cat*").await.unwrap()[0].holders,
        status.holders
    );

    force(theirs.read_lock().clone()).await;
    let _writer = woken(writer).await;
    let reader = waiter(
        connect(url)
            .await
            .get_read_write_lock("catalog")
            .read_lock()
            .clone(),
    );
    assert_eq!(readers(&with_waiters(&one, "catalog", 1).await), [false]);
    force(ours.write_lock().clone()).await;
    woken(reader).await.unlock().await.unwrap();
}

pub fn force_with(cli: &Cli) -> impl AsyncFn(RLock) {
    async |lock: RLock| {
        let said = cli.call(&["unlock", "--force", lock.name()]).success();
        assert!(said.contains("was forced open"), "{said}");
    }
}

async fn assert_shows_and_frees_a_fair_lock(url: &str, force: impl AsyncFn(RLock)) {
    let (one, other) = (connect(url).await, connect(url).await);
    let _guard = one.get_fair_lock("turns").acquire().await.unwrap();
    let first = waiter(other.get_fair_lock("turns"));
    with_waiters(&one, "turns", 1).await;
    let second = waiter(other.get_fair_lock("turns"));
    let status = with_waiters(&one, "turns", 2).await;
    assert_eq!(
        (status.kind, readers(&status)),
        (LockKind::Fair, vec![false])
    );
    force(one.get_fair_lock("turns")).await;
    drop(woken(first).await);
    drop(woken(second).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_redis_a_forced_unlock_wakes_the_waiters_of_each_kind() {
    let server = RedisServer::start();
    let cli = Cli(server.url());
    assert_shows_and_frees_a_fair_lock(&cli.0, force_with(&cli)).await;
    assert_shows_and_frees_a_read_write_lock(&cli.0, force_with(&cli)).await;
}

#[tokio::test]
async fn memory_shows_each_kind() {
    let force = async |lock: RLock| assert!(lock.force_unlock().await.unwrap());
    assert_shows_and_frees_a_fair_lock("memory://status", force).await;
    assert_shows_and_frees_a_read_write_lock("memory://status", force).await;
}

#[tokio::test]
async fn a_pattern_is_a_glob_of_characters() {
    let client = connect("memory://").await;
    for name in ["a", "a*", "a-b", "a]", "ab", "abab", "a订", "b/c"] {
        client.get_lock(name).lock().await.unwrap();
    }
    for (pattern, expected) in [
        ("", ""),
        ("a", "a"),
        ("a?", "a* a] ab a订"),
        ("*b", "a-b ab abab"),
        ("*a**b*b", "abab"),
        ("b*", "b/c"),
        (r"a\*", "a*"),
        ("a[a-c*]", "a* ab"),
        ("a[!a-c*]", "a] a订"),
        ("a[]-]*", "a-b a]"),
    ] {
        let locks = client.list_locks(pattern).await.unwrap();
        let keys: Vec<&str> = locks.iter().map(|status| &*status.key).collect();
        assert_eq!(keys.join(" "), expected, "{pattern}");
    }
    for pattern in ["a[", "a[]", "a[b-", "a\\"] {
        let outcome = client.list_locks(pattern).await;
        assert!(
            matches!(outcome, Err(Error::InvalidArgument { .. })),
            "{pattern}"
        );
    }
}

#[test]
fn the_table_escapes_what_a_terminal_would_obey_and_json_keeps_it() {
    let server = RedisServer::start();
    let (cli, name) = (Cli(server.url()), "it's 订单\x1b[2J\n\u{202e}");
    server.insist::<()>(&["HSET", name, OWNER, "3"]);
    let table = format!(
        "STATE  HOLDER                                   COUNT  TTL    WAITERS  NAME\n\
         held   {OWNER}  3      never  0        it's 订单\\u{{1b}}[2J\\n\\u{{202e}}\n"
    );
    assert_eq!(cli.call(&["list"]).success(), table);
    assert_eq!(cli.call(&["status", name]).success(), table);
    let expected = json!({
        "name": name, "key": name, "kind": "ordinary", "locked": true, "ttl_ms": -1, "waiters": 0,
        "holders": [{ "owner": OWNER, "count": 3, "reader": false }],
    });
    assert_eq!(cli.json(&["list"]), json!([expected]));
}

#[test]
fn other_data_is_neither_listed_nor_unlocked() {
    let server = RedisServer::start();
    let cli = Cli(server.url());
    let others: [&[&str]; 5] = [
        &["SET", "text", "1"],
        &["HSET", "user", "visits", "1"],
        &["HSET", "setting", "mode", "read"],
        &["HSET", "file", "mode", "write", "size", "1"],
        &["HSET", "scores", OWNER, "1", "total", "1"],
    ];
    for words in others {
        server.insist::<()>(words);
        cli.call(&["unlock", "--force", words[1]])
            .exits(OTHER, "not a lock");
    }
    assert_eq!(server.insist::<usize>(&["DBSIZE"]), others.len());

    // More than one page of a scan.
    let fill = "for i = 1, 2500 do redis.call('HSET', 'n' .. i, i % 50 == 0 and ARGV[1] or 'a', 1) end \
                redis.call('HSET', '\\255', 'a', 1)";
    server.insist::<()>(&["EVAL", fill, "0", OWNER]);
    assert_eq!(cli.names("*").len(), 50);
    assert_eq!(server.calls("keys"), 0);
}

#[test]
fn a_user_who_may_not_count_listeners_sees_the_rest() {
    harness::needs!(Acl, ());
    let server = RedisServer::start();
    server.insist::<()>(&["HSET", "job", OWNER, "1"]);
    server.insist::<()>(&["ACL", "SETUSER", "default", "-pubsub"]);
    let status = Cli(server.url()).json(&["status", "job"]);
    assert_eq!(
        (&status["locked"], &status["waiters"]),
        (&json!(true), &json!(null))
    );
}
