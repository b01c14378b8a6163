//! A look at the records. Their count of waiters never falls, so it does not say who waits now.

use super::requests::LockRequest;
use crate::backend::{LockHolder, LockStatus};
use crate::failure::Failure;

impl LockRequest {
    pub async fn status(self) -> Result<LockStatus, Failure> {
        let _turn = self.turn().await?;
        let mut status = LockStatus::free(&self.name);
        if let Some(record) = self.on_row(async |mut row| row.read().await).await? {
            let owner = String::from_utf8_lossy(&record.holder).into_owned();
            status.holders.push(LockHolder::uncounted(owner, false));
            status.time_to_live = Some(record.left);
        }
        Ok(status)
    }

    pub async fn last_token(self) -> Result<u64, Failure> {
        let _turn = self.turn().await?;
        let mut tokens: Vec<u64> = self
            .on_row(async |row| row.link.read(&row.sql.read_token, (row.name,)).await)
            .await?;
        Ok(tokens.pop().unwrap_or(0))
    }

    /// The request's name is what they begin with.
    pub async fn keys(self) -> Result<Vec<String>, Failure> {
        let _turn = self.turn().await?;
        let names: Vec<Vec<u8>> = self
            .on_row(async |row| row.link.read(&row.sql.list, (row.name, row.name)).await)
            .await?;
        Ok(names.into_iter().flat_map(String::from_utf8).collect())
    }
}
