//! Lets the tests of the ordinary lock run on the other kinds.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Deref;

use ferrisson::{Client, RLock};

/// What `get_lock` gives.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    Lock,
    Fair,
    NonReentrant,
    Write,
    /// The read side in a test's first client, and the write side in all others.
    Read,
    /// The ordinary lock, and one in a `memory://` of this client's own.
    Multi,
}

/// A client, whose `get_lock` gives the kind that is under test.
#[derive(Clone)]
pub struct Subject {
    pub client: Client,
    pub(super) kind: Kind,
    pub(super) aside: Option<Client>,
}

impl Subject {
    pub fn get_lock(&self, name: impl AsRef<str>) -> RLock {
        let client = &self.client;
        match self.kind {
            Kind::Lock => client.get_lock(name),
            Kind::Fair => client.get_fair_lock(name),
            Kind::NonReentrant => client.get_non_reentrant_lock(name),
            Kind::Write => client.get_read_write_lock(name).write_lock(),
            Kind::Read => client.get_read_write_lock(name).read_lock(),
            Kind::Multi => {
                // This name sorts last, so it is the real member that is waited for.
                let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name.as_ref());
                let aside = self
                    .aside
                    .iter()
                    .map(|it| it.get_lock(format!("{}{hash}", char::MAX)));
                client.get_multi_lock(aside.chain([client.get_lock(name)]))
            }
        }
    }
}

impl Deref for Subject {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.client.fmt(f)
    }
}
