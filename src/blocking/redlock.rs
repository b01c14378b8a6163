//! The entry point for a quorum.

use super::Client;
use crate::{Config, Result};

/// The blocking [`crate::RedLock`].
#[derive(Debug)]
#[non_exhaustive]
pub struct RedLock;

impl RedLock {
    /// Blocks on [`crate::RedLock::connect`].
    pub fn connect(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Client> {
        Self::with_configs(urls.into_iter().map(Config::new))
    }

    /// Blocks on [`crate::RedLock::with_configs`].
    pub fn with_configs(configs: impl IntoIterator<Item = Config>) -> Result<Client> {
        Client::red_lock(configs)
    }
}
