//! From the names that a program uses to those that are stored.

use std::sync::Arc;

use super::Config;

type Map = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct NameMapper(Option<Map>);

impl NameMapper {
    #[cfg(feature = "yaml")]
    pub(super) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// `None` if that is the name itself.
    pub fn key_of(&self, name: &str) -> Option<String> {
        self.0.as_ref().map(|map| map(name))
    }

    /// What it puts before and after a name. `None` if it changes the name itself.
    pub fn affixes(&self) -> Option<(String, String)> {
        const PROBE: &str = "\0Any name\0";
        let key = self.key_of(PROBE).unwrap_or_else(|| PROBE.into());
        let (before, after) = key.split_once(PROBE)?;
        Some((before.into(), after.into()))
    }
}

/// # Names
impl Config {
    /// Stores each object under this prefix and its name. It replaces a [mapper](Self::name_mapper).
    pub fn name_prefix(self, prefix: impl Into<String>) -> Self {
        let prefix = prefix.into();
        self.name_mapper(move |name| format!("{prefix}{name}"))
    }

    /// Stores each object under the key that `map` gives for its name, as Redisson's `NameMapper` does. It
    /// must give different names different keys. [`RLock::key`](crate::RLock::key) shows the result.
    pub fn name_mapper(mut self, map: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.names = NameMapper(Some(Arc::new(map)));
        self
    }
}
