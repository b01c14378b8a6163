//! What a call must satisfy before anything is sent.

use std::time::Duration;

use super::request::Request;
use super::slot::Slot;
use crate::backend::Fencing;
use crate::config::{LONGEST, whole_millis};
use crate::error::{Error, Result};

const LONGEST_NAME: usize = 2048;
pub(super) const SHORTEST_LEASE: Duration = Duration::from_millis(1);
/// A longer wait has no limit.
pub(super) const LONGEST_WAIT: Duration = LONGEST.saturating_mul(30);

/// Whether the backend can have such an object under such a name.
pub(super) fn check_object(slot: &Slot) -> Result<()> {
    if !slot.engine.supports(slot.kind) {
        let message = format!("{slot}: {} has no such object", slot.engine.site.url);
        return Err(Error::Unsupported { message });
    }
    check_name(slot.kind.noun(), &slot.name).and_then(|()| check_name(slot.kind.noun(), &slot.key))
}

pub(super) fn check_open(slot: &Slot) -> Result<()> {
    check_object(slot)?;
    if slot.engine.is_closing() {
        return Err(Error::closed(slot));
    }
    Ok(())
}

/// Also rounds the lease.
pub(super) fn check_request(slot: &Slot, request: &mut Request) -> Result<()> {
    check_object(slot)?;
    if let Some(lease) = &mut request.lease {
        *lease = checked_lease(slot, *lease)?;
    }
    if request.fenced {
        check_fencing(slot)?;
    }
    Ok(())
}

pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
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

pub(super) fn checked_lease(slot: &Slot, lease: Duration) -> Result<Duration> {
    let message = match slot.abilities().longest_ttl {
        _ if !(SHORTEST_LEASE..=LONGEST).contains(&lease) => {
            format!("{slot}: a lease must be between 1 ms and 365 days, not {lease:?}")
        }
        Some(quarantine) if lease > quarantine => {
            format!(
                "{slot}: a lease of {lease:?} would outlast the restart quarantine of {quarantine:?}"
            )
        }
        _ => return Ok(whole_millis(lease)),
    };
    Err(Error::InvalidArgument { message })
}

fn check_fencing(slot: &Slot) -> Result<()> {
    if slot.abilities().fencing != Fencing::None {
        return Ok(());
    }
    let message = format!(
        "{slot}: a quorum has fencing tokens only if all its members are Redis or memory://"
    );
    Err(Error::Unsupported { message })
}
