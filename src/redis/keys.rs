//! The names that Redisson derives from an object's name, which is itself the main key.

use std::fmt::{self, Display};

pub(crate) fn channel(name: &str) -> impl Display {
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

/// The field of a lock's hash. The number stands where Java has its thread id.
pub(crate) fn owner_field(client_id: &str, number: impl Display) -> impl Display {
    OwnerField(client_id, number)
}

struct OwnerField<'a, N>(&'a str, N);

impl<N: Display> Display for OwnerField<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

struct Prefixed<'a>(&'static str, &'a str);

/// The braces put a companion in the hash slot of its main key. Java leaves them out for a name with
/// any opening brace, whether or not that begins a valid hash tag.
impl Display for Prefixed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(prefix, name) = *self;
        let (open, close) = if name.contains('{') {
            ("", "")
        } else {
            ("{", "}")
        };
        [prefix, open, name, close]
            .into_iter()
            .try_for_each(|part| f.write_str(part))
    }
}
