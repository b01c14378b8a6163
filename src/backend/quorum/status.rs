//! One view of a lock, from those of the members.

use std::sync::Arc;
use std::time::Duration;

use super::Quorum;
use crate::backend::LockStatus;
use crate::failure::Failure;

impl Quorum {
    /// It is held unless a majority is free, as for `is_locked`, and by the owner that most members name.
    pub(super) async fn status_of_majority(&self, key: &str) -> Result<LockStatus, Failure> {
        let shared = Arc::<str>::from(key);
        let mut ballot = self.ask_all(|member| {
            let key = shared.clone();
            async move { member.backend.status(&key).await }
        });
        ballot.briefly_until(|_| false).await;
        ballot.require_answers()?;

        let left = |view: &LockStatus| {
            (view.is_locked()).then(|| view.time_to_live.unwrap_or(Duration::MAX))
        };
        let mut status = LockStatus::free(key);
        if let Some(left) = self.until_free(ballot.answers().map(left)) {
            let support = |view: &&LockStatus| {
                let holder = view.holders.first()?;
                let agrees =
                    |other: &LockStatus| other.holders.iter().any(|it| it.owner == holder.owner);
                Some((ballot.count(agrees), holder.count))
            };
            status = ballot
                .answers()
                .max_by_key(support)
                .map_or(status, Clone::clone);
            let is_stored = |view: &LockStatus| view.time_to_live == Some(left);
            status.time_to_live = (ballot.count(is_stored) > 0).then_some(left);
        }
        status.waiters = ballot.answers().filter_map(|view| view.waiters).max();
        Ok(status)
    }

    /// Any majority has a member of the one that granted a hold.
    pub(super) async fn keys_of_majority(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let prefix = Arc::<str>::from(prefix);
        let mut ballot = self.ask_all(|member| {
            let prefix = prefix.clone();
            async move { member.backend.keys(&prefix).await }
        });
        ballot.briefly_until(|_| true).await;
        ballot.require_answers()?;
        Ok(ballot.answers().flatten().cloned().collect())
    }
}
