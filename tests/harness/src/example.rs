//! Finds a backend for an example.

use std::process::ExitCode;

use ferrisson::{Client, RedLock};

use crate::redis_server::{RedisServer, StartError};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The backend that the arguments name, else a throw-away Redis server, else `memory://`.
pub struct Backend {
    pub urls: Vec<String>,
    _server: Option<RedisServer>,
}

impl Backend {
    pub fn choose(mut urls: Vec<String>) -> Result<Self> {
        let mut server = None;
        if urls.is_empty() {
            match RedisServer::try_start(&[]) {
                Ok(started) => {
                    println!("Started a throw-away redis-server at {}.", started.url());
                    urls.push(started.url());
                    server = Some(started);
                }
                Err(StartError::NotInstalled(_)) => {
                    println!("redis-server is not installed, so this runs on memory://.");
                    urls.push("memory://".to_owned());
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self {
            urls,
            _server: server,
        })
    }

    pub async fn connect(&self) -> Result<Client> {
        if self.urls.iter().any(|url| url.starts_with('-')) {
            return Err("expected no argument, one URL such as redis://127.0.0.1:6379, or several for a quorum".into());
        }
        Ok(match self.urls.as_slice() {
            [url] => Client::connect(url).await?,
            urls => RedLock::connect(urls).await?,
        })
    }
}

/// Prints a failure as a sentence, where `main` would print its `Debug` form.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
