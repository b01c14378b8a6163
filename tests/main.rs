//! The test suite. It starts its own servers, and needs `redis-server` installed.

#[allow(dead_code)]
#[path = "support/redis_server.rs"]
mod redis_server;

#[test]
fn a_restarted_server_is_empty_and_keeps_its_address() {
    use redis::TypedCommands;
    let mut server = redis_server::RedisServer::start();
    let url = server.url();
    server.admin().set("key", 1).unwrap();
    server.freeze();
    server.thaw();
    assert!(server.admin().exists("key").unwrap());
    server.restart();
    assert_eq!(server.url(), url);
    assert!(!server.admin().exists("key").unwrap());
}
