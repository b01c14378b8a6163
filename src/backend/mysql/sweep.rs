//! Clearing away the records that have expired.

use std::sync::Arc;

use mysql_async::Value;
use tokio::time::sleep;

use super::Shared;
use super::link::Link;
use super::sql::{SWEEP_BATCH, Sql};
use crate::failure::Failure;

impl Shared {
    /// From its first hold on, a client clears away the records that have expired, whoever left them.
    pub fn start_sweeping(self: &Arc<Self>) {
        self.sweeping.call_once(|| {
            let shared = self.clone();
            self.home.spawn(async move {
                loop {
                    match shared.sweep().await {
                        Ok(true) => continue,
                        Ok(false) => {}
                        Err(cause) => tracing::debug!(%cause, "expired records were not swept"),
                    }
                    shared.pool.trim();
                    sleep(shared.sweep_period).await;
                }
            });
        });
    }

    async fn sweep(&self) -> Result<bool, Failure> {
        let _turn = self.background.acquire().await;
        self.in_time(async {
            let mut link = self.pool.command(self.response_timeout).await?;
            delete_expired(&mut link, &self.pool.sql).await
        })
        .await
    }
}

/// Deletes some expired records. True if there may be more.
///
/// They are found by a read that locks nothing. An index on the expiry would slow every write, and let
/// this deadlock with them.
async fn delete_expired(link: &mut Link, sql: &Sql) -> Result<bool, Failure> {
    let names: Vec<Vec<u8>> = link.read(&sql.find_expired, ()).await?;
    if !names.is_empty() {
        let padded = names.iter().cycle().take(SWEEP_BATCH);
        let params: Vec<Value> = padded.map(Value::from).collect();
        link.write(&sql.delete_expired, params).await?;
    }
    Ok(names.len() == SWEEP_BATCH)
}
