//! What a call must satisfy before anything is sent.

use std::time::Duration;

use super::slot::Slot;
use super::state::waiter::AcquireRequest;
use crate::backend::{Fencing, Support};
use crate::config::{LONGEST, checked_term};
use crate::error::{Error, Result};

const LONGEST_NAME: usize = 2048;
/// A longer wait has no limit.
pub(crate) const LONGEST_WAIT: Duration = LONGEST.saturating_mul(30);

/// Whether the backend can have such an object under such a name.
pub(crate) fn check_object<M>(slot: &Slot<M>) -> Result<()> {
    if matches!(slot.table.support, Support::None) {
        return Err(slot.context().site.lacks(slot));
    }
    check_names(slot.kind().noun(), &slot.name, &slot.key)
}

pub(crate) fn check_open<M>(slot: &Slot<M>) -> Result<()> {
    check_object(slot)?;
    if slot.context().is_closing() {
        return Err(Error::closed(slot));
    }
    Ok(())
}

/// Lets a query see the effect of the guards that were dropped before it.
pub(crate) async fn prepare_query<M>(slot: &Slot<M>) -> Result<()> {
    slot.after_releases().await;
    check_open(slot)
}

/// Also rounds the lease.
pub(crate) fn check_request<M>(slot: &Slot<M>, request: &mut AcquireRequest) -> Result<()> {
    check_object(slot)?;
    if let Some(lease) = &mut request.lease {
        *lease = checked_lease(slot, *lease)?;
    }
    if request.fenced {
        check_fencing(slot)?;
    }
    Ok(())
}

/// Both the name and what the mapper has made of it.
pub(crate) fn check_names(kind: &str, name: &str, key: &str) -> Result<()> {
    check_name(kind, name).and_then(|()| check_name(kind, key))
}

fn check_name(kind: &str, name: &str) -> Result<()> {
    let message = match name.len() {
        1..=LONGEST_NAME => return Ok(()),
        0 => format!("a {kind}'s name must not be empty"),
        length => {
            let start: String = name.chars().take(40).collect();
            format!(
                "the {kind} name that begins {start:?} has {length} bytes, and the limit is {LONGEST_NAME}"
            )
        }
    };
    Err(Error::InvalidArgument { message })
}

pub(crate) fn checked_lease<M>(slot: &Slot<M>, lease: Duration) -> Result<Duration> {
    let problem = match (
        checked_term("a lease", lease),
        slot.table.rules.abilities.longest_ttl,
    ) {
        (Err(problem), _) => problem,
        (_, Some(quarantine)) if lease > quarantine => {
            format!("a lease of {lease:?} would outlast the restart quarantine of {quarantine:?}")
        }
        (Ok(rounded), _) => return Ok(rounded),
    };
    Err(Error::invalid(slot, problem))
}

pub(super) fn check_fencing<M>(slot: &Slot<M>) -> Result<()> {
    if slot.table.rules.abilities.fencing != Fencing::None {
        return Ok(());
    }
    let problem = "a quorum has fencing tokens only if all its members are Redis or memory://";
    Err(Error::unsupported(slot, problem))
}
