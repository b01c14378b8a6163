//! Clearing away the records that have expired.

use std::sync::Arc;

use mysql_async::Value;
use tokio::time::sleep;

use super::Shared;
use super::link::Link;
use super::sql::{SWEEP_BATCH, Sql};
use crate::failure::Failure;

impl Shared {
    /// Clears away the records that have expired, whoever left them.
    pub async fn sweep(self: Arc<Self>) {
        loop {
            let sql = &self.pool.sql;
            match self
                .in_background(async |link| delete_expired(link, sql).await)
                .await
            {
                Ok(true) => continue,
                Ok(false) => {}
                Err(cause) => tracing::debug!(%cause, "expired records were not swept"),
            }
            self.pool.trim();
            sleep(self.sweep_period).await;
        }
    }
}

/// Deletes some expired records. True if there may be more.
///
/// They are found by a read that locks nothing. An index on the expiry would slow every write, and let
/// this deadlock with them.
async fn delete_expired(link: &mut Link, sql: &Sql) -> Result<bool, Failure> {
    let names: Vec<Vec<u8>> = link.read(&sql.find_expired, ()).await?;
    if names.is_empty() {
        return Ok(false);
    }
    let padded = names.iter().cycle().take(SWEEP_BATCH);
    let params: Vec<Value> = padded.map(Value::from).collect();
    let deleted = link.write(&sql.delete_expired, params).await?.changed;
    Ok(deleted && names.len() == SWEEP_BATCH)
}
