//! The ranges of names and durations.

use std::time::Duration;

use super::slot::Slot;
use crate::backend::Fencing;
use crate::config::{LONGEST, whole_millis};
use crate::error::{Error, Result};

const LONGEST_NAME: usize = 2048;
pub(super) const SHORTEST_LEASE: Duration = Duration::from_millis(1);
/// A longer wait has no limit.
pub(super) const LONGEST_WAIT: Duration = LONGEST.saturating_mul(30);

pub(super) fn check_name(slot: &Slot) -> Result<()> {
    check_length(&slot.name).and_then(|()| check_length(&slot.key))
}

fn check_length(name: &str) -> Result<()> {
    let message = match name.len() {
        1..=LONGEST_NAME => return Ok(()),
        0 => "a lock's name must not be empty".to_owned(),
        length => {
            let start: String = name.chars().take(40).collect();
            format!(
                "the lock name that begins {start:?} has {length} bytes, and the limit is {LONGEST_NAME}"
            )
        }
    };
    Err(Error::InvalidArgument { message })
}

pub(super) fn checked_lease(slot: &Slot, lease: Duration) -> Result<Duration> {
    let message = match slot.engine.abilities.longest_ttl {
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

pub(super) fn check_fencing(slot: &Slot) -> Result<()> {
    if slot.engine.abilities.fencing != Fencing::None {
        return Ok(());
    }
    let message = format!(
        "{slot}: a quorum has fencing tokens only if all its members are Redis or memory://"
    );
    Err(Error::Unsupported { message })
}
