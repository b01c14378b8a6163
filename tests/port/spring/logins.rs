//! The passwords that real servers get.

use ferrisson::Client;
use harness::redis_server::RedisServer;

use super::{PROPERTIES, Project, YML};

#[tokio::test]
async fn a_password_is_the_one_that_java_sends() {
    let server = RedisServer::start();
    let (mut admin, place) = (server.admin(), server.address());
    let host = format!("host: 127.0.0.1\nport: {}", place.port());
    let yaml = [
        ("0123", "83"),
        ("'0123'", "0123"),
        ("0x1F", "31"),
        ("1_000", "1000"),
        ("1.10", "1.1"),
        ("12e3", "12000.0"),
        ("12e9", "1.2E10"),
        ("1:30", "90"),
        ("yes", "true"),
        ("null", ""),
        ("0089", "0089"),
        ("'it''s #1'", "it's #1"),
        ("${FERRISSON_UNSET:-x}", "-x"),
        ("${FERRISSON_UNSET:${FERRISSON_UNSET:a:b}}", "a:b"),
        ("a@b", "a@b"),
    ];
    let yaml = yaml.map(|(text, password)| {
        (
            Project::redis(&format!("{host}\npassword: {text}")),
            password,
        )
    });
    let properties = [
        ("0123", "0123"),
        ("007\\\n   700", "007700"),
        ("a ", "a "),
        ("é", "Ã©"),
        ("\\u00e9", "é"),
    ]
    .map(|(text, password)| {
        let host = host.replace("\n", "\nspring.redis.");
        (
            Project::new(&[(
                PROPERTIES,
                &format!("spring.redis.{host}\nspring.redis.password={text}"),
            )]),
            password,
        )
    });
    let urls = [(":a%40b+", "a@b+"), ("bare", "bare")].map(|(login, password)| {
        (
            Project::redis(&format!("url: redis://{login}@{place}\npassword: other")),
            password,
        )
    });
    let own = format!(
        "singleServerConfig:\n  address: redis://{place}\n  password: ${{FERRISSON_UNSET:-0123}}"
    );
    let embedded = format!(
        "spring.redis.redisson.config: |\n  {}",
        own.replace('\n', "\n  ")
    );
    let redissons = [
        (
            Project::new(&[
                (YML, "spring.redis.redisson.file: classpath:own.yaml"),
                ("own.yaml", &own),
            ]),
            "0123",
        ),
        (Project::yml(&embedded), "-0123"),
    ];
    for (project, password) in yaml
        .into_iter()
        .chain(properties)
        .chain(urls)
        .chain(redissons)
    {
        redis::cmd("CONFIG")
            .arg(&["SET", "requirepass", password])
            .exec(&mut admin)
            .unwrap();
        // Redis 5 asks that of open connections too.
        if !password.is_empty() {
            redis::cmd("AUTH").arg(password).exec(&mut admin).unwrap();
        }
        let client = Client::with_config(project.read("").unwrap()).await;
        let client = client.unwrap_or_else(|error| panic!("{password}: {error}"));
        assert!(!client.get_lock("orders").is_locked().await.unwrap());
    }
}

#[tokio::test]
async fn sentinels_get_their_own_password() {
    let primary = RedisServer::start_with(&["--requirepass", "83"]);
    let port = primary.address().port();
    let sentinel = RedisServer::start_sentinel(&format!(
        "sentinel monitor main 127.0.0.1 {port} 1\nrequirepass tower\n"
    ));
    let keys = format!(
        "password: 0123\nsentinel: {{master: main, password: tower, nodes: '{}'}}",
        sentinel.address()
    );
    let client = Client::with_config(Project::redis(&keys).read("").unwrap())
        .await
        .unwrap();
    assert!(client.get_lock("orders").try_lock().await.unwrap());
}
