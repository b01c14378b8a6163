//! A config in words, to compare with another client's.

use super::{Config, Login, RedisTarget, Target};
use crate::error::Result;
use crate::finding::Finding;

impl Config {
    /// The settings that the client would use, and the files and profiles that they came from. The first is the URL.
    /// It does not connect, and shows no password.
    ///
    /// # Errors
    ///
    /// Those that connecting would give for a bad URL or setting.
    pub fn describe(&self) -> Result<Vec<Finding>> {
        let (target, timing) = (self.target()?, self.timing()?);
        let mut rows = vec![("url", target.to_string())];
        rows.extend(self.origin.iter().cloned());
        if let Target::Redis(redis) = &target {
            rows.extend(redis_rows(redis));
        }
        rows.extend([
            ("timeout", format!("{:?}", timing.response_timeout)),
            ("watchdog", format!("{:?}", timing.watchdog_timeout)),
        ]);
        let finding = |(topic, message)| Finding::fine(topic, message);
        let doubts = self.doubts.iter().map(|it| Finding::warning("files", it));
        Ok(rows.into_iter().map(finding).chain(doubts).collect())
    }
}

fn redis_rows(redis: &RedisTarget) -> Vec<(&'static str, String)> {
    #[cfg(feature = "tls")]
    let tls = redis
        .tls
        .as_ref()
        .map(|it| format!("yes, verification {:?}", it.verification));
    #[cfg(not(feature = "tls"))]
    let tls = None;
    let mut rows = vec![
        ("tls", tls.unwrap_or_else(|| String::from("no"))),
        ("database", redis.database.to_string()),
        ("login", in_words(&redis.login)),
    ];
    if matches!(redis.deployment, super::Deployment::Sentinel { .. }) {
        rows.push(("sentinel login", in_words(&redis.settings.sentinel_login)));
    }
    rows.push((
        "ping interval",
        format!("{:?}", redis.settings.ping_interval),
    ));
    rows
}

fn in_words(login: &Login) -> String {
    let user = login.username.as_deref().unwrap_or("default");
    let article = if login.password.is_some() { "a" } else { "no" };
    format!("user {user}, with {article} password")
}
