//! Proxies in front of a fixture's servers.

use std::net::SocketAddr;
use std::sync::OnceLock;

use harness::proxy::Proxy;

use super::Networked;

/// One proxy in front of the servers that these URLs name, and the URLs that lead through it.
pub fn proxy_for(urls: &[String]) -> (Proxy, Vec<String>) {
    let address = |url: &String| -> SocketAddr {
        let mut parts = url.split(['/', '@']);
        parts
            .find_map(|part| part.parse().ok())
            .expect("the URL has an address")
    };
    let servers: Vec<SocketAddr> = urls.iter().map(address).collect();
    let proxy = Proxy::start(&servers);
    let routes = urls.iter().zip(&servers).zip(proxy.addresses());
    let urls = routes
        .map(|((url, server), via)| url.replace(&server.to_string(), &via.to_string()))
        .collect();
    (proxy, urls)
}

/// The proxy through which a fixture's fragile clients go.
#[derive(Default)]
pub struct Fragile(OnceLock<(Proxy, Vec<String>)>);

impl Fragile {
    pub fn urls(&self, fixture: &impl Networked) -> Vec<String> {
        self.0.get_or_init(|| fixture.proxy()).1.clone()
    }

    pub fn set_available(&self, fixture: &impl Networked, available: bool) {
        let (proxy, _) = self.0.get_or_init(|| fixture.proxy());
        if available {
            proxy.heal();
        } else {
            proxy.refuse();
        }
    }
}
