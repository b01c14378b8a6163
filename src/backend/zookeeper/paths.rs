//! From a lock's name to its znode. Clients of every release must agree on this, so it never changes.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::order::is_protected;
use crate::config::is_znode_path;

/// The parent of the locks whose names are not used as paths.
pub(super) const NAMES: &str = "ferrisson-names";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b':');

/// The znode of one object, or of a part of it.
#[derive(Clone)]
pub(super) struct LockPath(String);

impl LockPath {
    pub fn new(root: &str, name: &str) -> Self {
        if is_own_path(name) {
            return Self(format!("{root}{name}"));
        }
        let escaped = utf8_percent_encode(name, ESCAPED);
        Self(format!("{root}/{NAMES}/{escaped}"))
    }

    /// The name whose znode is at `path` below the chroot, if there is one.
    pub fn name_at(path: &str) -> Option<String> {
        let name = match path.strip_prefix(&format!("/{NAMES}/")) {
            Some(escaped) => percent_decode_str(escaped).decode_utf8().ok()?,
            None => path.into(),
        };
        (Self::new("", &name).0 == path).then(|| name.into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn child(&self, node: &str) -> String {
        format!("{}/{node}", self.0)
    }

    pub fn join(&self, part: &str) -> Self {
        Self(self.child(part))
    }

    /// The path and its ancestors below `/`, outermost first.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        let ends = self.0.match_indices('/').map(|(index, _)| index);
        let ends = ends.chain([self.0.len()]).filter(|&end| end > 1);
        ends.map(|end| &self.0[..end])
    }
}

/// A path must neither meet an escaped name, nor have a part that would pass for a contender.
fn is_own_path(name: &str) -> bool {
    is_znode_path(name)
        && name.split('/').nth(1) != Some(NAMES)
        && !name.split('/').any(is_protected)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn the_mapping_is_the_documented_one() {
        for (name, expected) in [
            ("/locks/orders", "/locks/orders"),
            ("/订单/a b", "/订单/a b"),
            ("/zookeeper/lock", "/zookeeper/lock"),
            ("/orders/lock-1234567890", "/orders/lock-1234567890"),
            ("/", "/ferrisson-names/%2F"),
            ("order:7_a-B", "/ferrisson-names/order:7_a-B"),
            ("zookeeper", "/ferrisson-names/zookeeper"),
            ("..", "/ferrisson-names/%2E%2E"),
            ("a/é%", "/ferrisson-names/a%2F%C3%A9%25"),
            ("/a/", "/ferrisson-names/%2Fa%2F"),
            ("/a/../b", "/ferrisson-names/%2Fa%2F%2E%2E%2Fb"),
            ("/🔒", "/ferrisson-names/%2F%F0%9F%94%92"),
            (
                "/ferrisson-names/a",
                "/ferrisson-names/%2Fferrisson-names%2Fa",
            ),
            (
                "/_c_00000000-0000-0000-0000-000000000000-lock-0000000001",
                "/ferrisson-names/%2F_c_00000000-0000-0000-0000-000000000000-lock-0000000001",
            ),
        ] {
            assert_eq!(LockPath::new("", name).as_str(), expected);
            assert_eq!(LockPath::name_at(expected).as_deref(), Some(name));
        }
    }

    #[test]
    fn a_chroot_comes_first() {
        let path = LockPath::new("/app", "/a/b");
        assert!(path.lineage().eq(["/app", "/app/a", "/app/a/b"]));
    }

    #[test]
    fn different_names_get_different_valid_paths() {
        let parts = [
            "/", "/", ".", "a", "%", "%2F", NAMES, "\0", "\u{e000}", "🔒",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut names = HashMap::new();
        for _ in 0..20_000 {
            let length = random.usize(1..7);
            let part = |_| parts[random.usize(..parts.len())];
            let name: String = (0..length).map(part).collect();
            let path = LockPath::new("/app", &name).0;
            assert!(is_znode_path(&path), "{name:?}");
            assert_eq!(*names.entry(path).or_insert(name.clone()), name);
        }
    }
}
