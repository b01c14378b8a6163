//! The names that Redisson derives from an object's name, which is itself the main key.

use std::fmt::{Display, Write};

pub(crate) fn channel(name: &str) -> String {
    prefixed("redisson_lock__channel", name)
}

pub(crate) fn token(name: &str) -> String {
    prefixed("redisson_lock_token", name)
}

/// The field of a lock's hash. The number stands where Java has its thread id.
pub(crate) fn owner_field(client_id: &str, number: impl Display) -> String {
    let mut field = String::with_capacity(client_id.len() + 21);
    // Writing to a string cannot fail.
    let _ = write!(field, "{client_id}:{number}");
    field
}

/// The braces put a companion in the hash slot of its main key. Java leaves them out for a name with
/// any opening brace, whether or not that begins a valid hash tag.
fn prefixed(prefix: &str, name: &str) -> String {
    if name.contains('{') {
        [prefix, ":", name].concat()
    } else {
        [prefix, ":{", name, "}"].concat()
    }
}
