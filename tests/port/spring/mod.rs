//! Spring Boot's files. Only servers that a test starts are connected to.

mod choice;
#[cfg(feature = "cli")]
mod command_line;
mod errors;
mod logins;
mod order;
mod servers;

use std::fs;
use std::path::PathBuf;

use ferrisson::{Config, Result};
use tempfile::TempDir;

use crate::yaml::assert_refused;

const YML: &str = "application.yml";
const PROPERTIES: &str = "application.properties";

/// A folder that stands for `src/main/resources`. Its first file is the main one.
struct Project {
    _folder: TempDir,
    main: PathBuf,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self {
            main: folder.path().join(files[0].0),
            _folder: folder,
        }
    }

    fn yml(text: &str) -> Self {
        Self::new(&[(YML, text)])
    }

    /// `keys` begins on line 2, under `spring.data.redis`.
    fn redis(keys: &str) -> Self {
        Self::yml(&format!(
            "spring.data.redis:\n  {}\n",
            keys.replace('\n', "\n  ")
        ))
    }

    fn read(&self, profiles: &str) -> Result<Config> {
        Config::from_spring(&self.main, &Vec::from_iter(profiles.split_terminator(',')))
    }

    /// Each row is a topic and its text, such as `timeout 2s`.
    #[track_caller]
    fn assert_reads(&self, profiles: &str, rows: &[&str]) {
        assert_rows(&self.read(profiles).unwrap(), rows);
    }
}

#[track_caller]
fn assert_rows(config: &Config, expected: &[&str]) {
    let findings = config.describe().unwrap();
    let rows = Vec::from_iter(
        findings
            .iter()
            .map(|it| format!("{} {}", it.topic, it.message)),
    );
    for row in expected {
        assert!(rows.iter().any(|it| it == row), "{row} in {rows:#?}");
    }
    assert!(!rows.concat().contains("secret"), "{rows:#?}");
}

const STAGES: &str = "\
spring:
  profiles:
    active: ${FERRISSON_STAGE:desk}
    group.live: [hosted, audit]
  data.redis:
    host: ${FERRISSON_HOST:main}
    password: ${FERRISSON_PASSWORD:}
    database: ${shop.db}
shop:
  db: 1
  key: ${FERRISSON_UNSET}
---
spring.config.activate.on-profile: desk
spring.data.redis.host: desk
---
spring.config.activate.on-profile: hosted
spring.data.redis:
  username: shop
  password: ${FERRISSON_PASSWORD:${FERRISSON_UNSET:a:secret}}
  timeout: 2s
shop.db: 2
---
spring.config.activate.on-profile: '!desk & !hosted'
spring.data.redis.database: 3
";

const EMBEDDED: &str = "\
shop.lock-host: locks
spring:
  data.redis: {host: ignored, database: 1, password: secret, timeout: 9s}
  redis.redisson:
    file: classpath:missing.yaml
    config: |
      singleServerConfig:
        address: \"redis://${shop.lock-host}:${FERRISSON_PORT:6400}\"
        password: ${FERRISSON_PASSWORD:}
        database: 11
        timeout: 1200
      lockWatchdogTimeout: 15000
      codec: !<org.redisson.codec.Kryo5Codec> {}
";
