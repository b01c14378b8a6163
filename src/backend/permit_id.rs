//! The names of expirable permits.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use uuid::Uuid;

use super::HoldId;

const INDEX_BITS: u32 = 20;

/// Sixteen bytes, written as 32 hex digits. Ours are this process's mark, a hold and an index in that hold.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct PermitId(pub(super) u128);

static PROCESS: LazyLock<u64> = LazyLock::new(|| {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
});

impl PermitId {
    pub fn of(hold: HoldId, index: u32) -> Self {
        Self(u128::from(*PROCESS) << 64 | u128::from(hold.0.get() << INDEX_BITS | u64::from(index)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_hex = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = u128::from_str_radix(text, 16).ok();
        number.filter(|_| is_hex).map(Self)
    }

    /// `None` for another process's permit.
    pub fn hold(self) -> Option<HoldId> {
        let hold = NonZeroU64::new(self.0 as u64 >> INDEX_BITS).map(HoldId);
        hold.filter(|_| (self.0 >> 64) as u64 == *PROCESS)
    }
}

impl fmt::Display for PermitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
