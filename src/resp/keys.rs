//! The names that Redisson derives from an object's name, which is itself the main key.

use std::fmt::{self, Display};

pub(crate) fn channel(name: &str) -> Prefixed<'_> {
    Prefixed("redisson_lock__channel:", name)
}

pub(crate) fn token(name: &str) -> impl Display {
    Prefixed("redisson_lock_token:", name)
}

/// Redisson's `prefix(before, name)`. `before` ends with its colon.
pub(crate) fn prefixed(before: &'static str, name: &str) -> String {
    Prefixed(before, name).to_string()
}

/// Redisson's `suffix(name, after)`.
pub(crate) fn suffixed(name: &str, after: impl Display) -> String {
    format!("{}:{after}", Prefixed("", name))
}

/// Whether a cluster keeps a key together with those derived from it.
pub(super) fn shares_slot_with_companions(name: &str) -> bool {
    match name.split_once('{') {
        Some((_, rest)) => rest.find('}').is_some_and(|length| length > 0),
        None => !name.contains('}'),
    }
}

/// The field of a lock's hash: a client's id, and a number where Java has its thread id.
pub(crate) struct OwnerField<'a>(pub &'a str, pub u64);

impl OwnerField<'_> {
    pub(super) fn with_pieces<T>(&self, take: impl FnOnce([&str; 3]) -> T) -> T {
        take([self.0, ":", itoa::Buffer::new().format(self.1)])
    }
}

impl Display for OwnerField<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_pieces(|pieces| pieces.into_iter().try_for_each(|it| f.write_str(it)))
    }
}

pub(crate) struct Prefixed<'a>(&'static str, &'a str);

impl<'a> Prefixed<'a> {
    /// The braces put a companion in the hash slot of its main key. Java leaves them out for a name with
    /// any opening brace, whether or not that begins a valid hash tag.
    pub fn pieces(&self) -> [&'a str; 4] {
        match *self {
            Self(prefix, name) if name.contains('{') => [prefix, "", name, ""],
            Self(prefix, name) => [prefix, "{", name, "}"],
        }
    }
}

impl Display for Prefixed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces().into_iter().try_for_each(|it| f.write_str(it))
    }
}
