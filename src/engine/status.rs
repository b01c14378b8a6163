//! Looking at locks, whoever holds them.

use futures_util::future::{BoxFuture, join_all};

use super::limits::prepare_query;
use super::tables::Engine;
use crate::backend::{Kind, LockStatus};
use crate::error::{Error, Result};
use crate::failure::FailureKind;
use crate::glob::Glob;

/// Few enough that no look waits out its timeout behind the others.
const LOOKS_AT_ONCE: usize = 64;

impl Engine {
    pub fn lock_status(&self, name: &str) -> BoxFuture<'_, Result<LockStatus>> {
        let slot = self.lock_slot(Kind::Lock, name);
        Box::pin(async move {
            prepare_query(&slot).await?;
            let status = self.backend.status(&slot.key).await;
            status.map_err(|failure| failure.to_error(&slot))
        })
    }

    pub fn list_locks<'a>(&'a self, pattern: &'a str) -> BoxFuture<'a, Result<Vec<LockStatus>>> {
        Box::pin(async move {
            let (glob, url) = (Glob::parse(pattern)?, &self.site.url);
            if self.is_closing() {
                return Err(Error::closed(url));
            }
            let prefix = glob.prefix();
            let keys = self.backend.keys(&prefix).await;
            let mut keys = keys.map_err(|failure| failure.to_error(url))?;
            keys.retain(|key| glob.matches(key));
            keys.sort_unstable();
            keys.dedup();

            let mut held = Vec::new();
            for keys in keys.chunks(LOOKS_AT_ONCE) {
                let looks: Vec<_> = keys.iter().map(|key| self.backend.status(key)).collect();
                for look in join_all(looks).await {
                    match look {
                        Ok(status) => held.extend(status.is_locked().then_some(status)),
                        Err(failure) => match failure.kind {
                            // It holds other data, or has a key that no lock can have.
                            FailureKind::WrongType | FailureKind::BadArgument => {}
                            _ => return Err(failure.to_error(url)),
                        },
                    }
                }
            }
            Ok(held)
        })
    }
}
