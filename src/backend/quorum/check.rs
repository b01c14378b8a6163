//! The check, on connecting, that the members are there and independent.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::Quorum;
use super::take::take_on_member;
use crate::backend::{Attempt, Claim, HoldId};
use crate::error::{Error, Result};
use crate::failure::FailureKind;

const PROBE_LEASE: Duration = Duration::from_secs(5);

impl Quorum {
    pub fn check_members(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.check())
    }

    async fn check(&self) -> Result<()> {
        let mut ballot = self.ask_all(|member| async move {
            member.backend.ping().await?;
            member.backend.identity().await
        });
        ballot.briefly_until(|_| false).await;
        let (mut known, mut nameless) = (HashMap::new(), Vec::new());
        for (member, vote) in ballot.votes() {
            match vote {
                // The others would hide a wrong password until the day that this member is needed.
                Err(failure) if failure.kind == FailureKind::Config => {
                    return Err(failure.to_error(&member.url));
                }
                Err(_) => {}
                Ok(None) => nameless.push(member.index),
                Ok(Some(identity)) => {
                    if let Some(twin) = known.insert(identity, &member.url) {
                        return Err(listed_twice(&member.url, twin));
                    }
                }
            }
        }
        ballot
            .require_answers()
            .map_err(|failure| failure.to_error("the quorum"))?;
        if nameless.len() > 1 {
            self.probe(&nameless).await?;
        }
        Ok(())
    }

    /// Takes a lock of a random name on each of these members. If one finds it busy, two are the same server.
    async fn probe(&self, members: &[usize]) -> Result<()> {
        let name = format!("ferrisson:probe:{}", Uuid::new_v4());
        let claim = Claim::new(HoldId::next(), PROBE_LEASE, self.response_timeout);
        let (hold, terms) = (self.hold_for(&name, &claim), self.terms(PROBE_LEASE, false));
        let mut ballot = self.ballot();
        for member in self.members.iter() {
            let (hold, asked) = (hold.clone(), members.contains(&member.index));
            ballot.ask(member, |member| async move {
                Ok(asked && matches!(take_on_member(member, hold, terms).await?, Attempt::Busy(_)))
            });
        }
        ballot.until(|_| false).await;
        self.holds.remove(claim.id);
        self.vacate(&hold).until(|_| false).await;
        match ballot.votes().find(|(_, busy)| matches!(busy, Ok(true))) {
            Some((member, _)) => Err(listed_twice(&member.url, "another member")),
            None => Ok(()),
        }
    }
}

fn listed_twice(url: &str, twin: &str) -> Error {
    Error::config(format!(
        "{url} and {twin} are the same server, which a quorum must not list twice"
    ))
}
