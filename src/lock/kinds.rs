//! The locks that are made of the engine's basic kinds, and the calls that only one of them has.

use super::rlock::RLock;
use crate::backend::{GroupValue, Kind};
use crate::engine::EngineHandle;
use crate::engine::limits::check_names;
use crate::engine::member::Member;
use crate::error::{Error, Result};

impl RLock {
    pub(crate) fn spinning(engine: &EngineHandle, name: &str) -> Self {
        Self::of(Member {
            polls: true,
            ..Member::new(engine, Kind::Lock, name, false)
        })
    }

    pub(crate) fn non_reentrant_fair(engine: &EngineHandle, name: &str) -> Self {
        Self::of(Member {
            reentrant: false,
            ..Member::new(engine, Kind::Fair, name, false)
        })
    }

    /// A multi-lock with a member for each digest.
    pub(crate) fn group(engine: &EngineHandle, group: &str, digests: &[String]) -> Result<Self> {
        let key = engine.key_of(&group.into());
        check_names(Kind::Group.noun(), group, &key)?;
        if digests.is_empty() {
            let message = format!("group lock {group:?} needs at least one value");
            return Err(Error::InvalidArgument { message });
        }
        Ok(Self::all_of(digests.iter().map(|digest| {
            let name = GroupValue { group, digest }.to_string();
            Self::new(engine, Kind::Group, &name)
        })))
    }

    /// `getToken()` of a [fenced lock](crate::Client::get_fenced_lock): the last token that anyone has drawn, or
    /// `None` if nobody has. It needs no hold. A holder must use [its own token](crate::LockGuard::token), since
    /// this one may be its successor's.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] unless this is a fenced lock, or a multi-lock with exactly one.
    /// [`Error::Unsupported`] on ZooKeeper, which stores no counter. Otherwise as for [`is_locked`](Self::is_locked).
    pub async fn get_token(&self) -> Result<Option<u64>> {
        let mut fenced = self.members().iter().filter(|member| member.fenced);
        match (fenced.next(), fenced.next()) {
            (Some(only), None) => only.last_token().await,
            _ => Err(Error::invalid(
                format_args!("lock {:?}", self.name()),
                "`get_token` needs exactly one lock from `get_fenced_lock`",
            )),
        }
    }
}
