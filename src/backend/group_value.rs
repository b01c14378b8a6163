//! How the engine names one value of a group lock, which it treats as a lock of its own.

use std::fmt;

/// Redisson's digests all have this many bytes.
const DIGEST_LENGTH: usize = 22;

/// It is written `<group>#<digest>`.
#[derive(Clone, Copy)]
pub(crate) struct GroupValue<'a> {
    pub group: &'a str,
    pub digest: &'a str,
}

impl<'a> GroupValue<'a> {
    /// Any other text is a group with no digest.
    pub fn of(name: &'a str) -> Self {
        let parts = name.rsplit_once('#');
        let parts = parts.filter(|(_, digest)| digest.len() == DIGEST_LENGTH);
        let (group, digest) = parts.unwrap_or((name, ""));
        Self { group, digest }
    }
}

impl fmt::Display for GroupValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.group, self.digest)
    }
}
