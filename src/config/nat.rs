//! From the addresses that sentinels and clusters announce to those at which this client reaches them.

use std::sync::Arc;

use super::Config;
use super::url::Address;
use crate::error::{Error, Result};

type Map = Arc<dyn Fn(&str, u16) -> (String, u16) + Send + Sync>;

/// An error in a table is kept until the client connects.
#[derive(Clone, Default)]
pub(crate) struct NatMapper(Option<Result<Map>>);

impl NatMapper {
    #[cfg(feature = "yaml")]
    pub(super) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.0.clone().transpose().map(drop)
    }

    pub fn reachable(&self, announced: &Address) -> Address {
        let Some(Ok(map)) = &self.0 else {
            return announced.clone();
        };
        let (host, port) = map(&announced.host, announced.port);
        Address { host, port }
    }
}

/// # Address translation
///
/// For a cluster or sentinels in containers, which announce addresses that do not work from here. The addresses in the URL
/// are used as they are.
impl Config {
    /// Connects to the second address of each pair in place of the first, as Redisson's `HostPortNatMapper` and
    /// `HostNatMapper` do. A first address with no port stands for all ports, and a second with no port keeps the port.
    ///
    /// ```
    /// let config = ferrisson::Config::new("redis-cluster://127.0.0.1:7001")
    ///     .nat_map([("172.18.0.2:6379", "127.0.0.1:7001"), ("redis-2", "10.0.0.8")]);
    /// ```
    pub fn nat_map(
        mut self,
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let parse = |text: &str| {
            let problem = |_| {
                Error::config(format!(
                    "nat_map: {text:?} is not a host, or a host and a port"
                ))
            };
            Address::parse(text.trim(), 0).map_err(problem)
        };
        let pairs = pairs
            .into_iter()
            .map(|(from, to)| Ok((parse(from.as_ref())?, parse(to.as_ref())?)));
        let map = |table: Vec<(Address, Address)>| -> Map {
            Arc::new(move |host, port| {
                let find = |port| {
                    table
                        .iter()
                        .find(|(from, _)| from.host == host && from.port == port)
                };
                match find(port).or_else(|| find(0)) {
                    Some((_, to)) => (to.host.clone(), if to.port == 0 { port } else { to.port }),
                    None => (host.to_owned(), port),
                }
            })
        };
        self.redis.nat = NatMapper(Some(pairs.collect::<Result<_>>().map(map)));
        self
    }

    /// Connects to the host and the port that `map` gives for the announced ones, as Redisson's `NatMapper` does. It replaces a
    /// [table](Self::nat_map), and must not block.
    pub fn nat_mapper(
        mut self,
        map: impl Fn(&str, u16) -> (String, u16) + Send + Sync + 'static,
    ) -> Self {
        self.redis.nat = NatMapper(Some(Ok(Arc::new(map))));
        self
    }
}
