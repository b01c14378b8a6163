//! A replica of a test's server, on a link that the test can slow down or cut.

use crate::support::*;

pub struct Replica {
    pub server: RedisServer,
    pub link: Proxy,
}

impl Replica {
    /// Returns once it has had its first copy.
    pub async fn of(env: &Env<Redis>) -> Self {
        env.run(&["CONFIG", "SET", "repl-diskless-sync", "no"]);
        let link = Proxy::start(&[env.server().address()]);
        let port = link.addresses()[0].port().to_string();
        let server = RedisServer::start_with(&["--replicaof", "127.0.0.1", &port]);
        eventually!(env.server().feeds(&server));
        Self { server, link }
    }

    pub fn has(&self, key: &str) -> bool {
        self.server.insist(&["EXISTS", key])
    }
}
