//! What the server says about itself, and what that means for locks.

use std::time::SystemTime;

use super::requests::LockRequest;
use crate::failure::Failure;
use crate::finding::Finding;

const QUESTION: &str = "SELECT VERSION(), CAST(@@innodb_flush_log_at_trx_commit AS SIGNED), CAST(@@log_bin AS SIGNED), \
    CAST(UNIX_TIMESTAMP(NOW(6)) * 1000 AS SIGNED)";

impl LockRequest {
    pub async fn findings(self) -> Result<Vec<Finding>, Failure> {
        let asked = SystemTime::now();
        let rows: Vec<(String, i64, i64, i64)> = self
            .on_row(async |row| row.link.read(QUESTION, ()).await)
            .await?;
        let findings = |(version, flush, has_log, millis): (String, i64, i64, i64)| {
            let durability = match flush {
                1 => Finding::fine(
                    "durability",
                    "Each commit is synced, so locks outlast a crash.",
                ),
                _ => Finding::warning(
                    "durability",
                    "A crash can lose the latest locks. Set innodb_flush_log_at_trx_commit=1.",
                ),
            };
            let replicas = match has_log {
                0 => Finding::fine(
                    "replicas",
                    "It keeps no binary log, so no replica can take over.",
                ),
                _ => Finding::warning(
                    "replicas",
                    "It may have replicas. Promoting one that lags gives a lock two holders: use semi-synchronous replication.",
                ),
            };
            [
                Finding::fine("server", format!("MySQL or MariaDB {version}.")),
                replicas,
                durability,
                Finding::of_clock(millis as f64 / 1e3, asked),
            ]
        };
        Ok(rows.into_iter().flat_map(findings).collect())
    }
}
