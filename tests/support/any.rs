//! Fixtures without their types, so that a test for every backend is compiled only once.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use harness::proxy::Proxy;

use super::{Fixture, Networked};

/// Any [`Fixture`].
pub type Any = dyn Servers;

/// Any [`Networked`] fixture.
pub type AnyServer = dyn Reachable;

/// The type under which a test takes the fixture `F`.
pub trait View<F>: Servers {
    /// Whether the test can reach the servers only as a client.
    const IS_OPAQUE: bool = true;

    fn of(fixture: F) -> Arc<Self>;
}

impl<F: Fixture> View<F> for F {
    const IS_OPAQUE: bool = false;

    fn of(fixture: F) -> Arc<Self> {
        Arc::new(fixture)
    }
}

impl<F: Fixture> View<F> for Any {
    fn of(fixture: F) -> Arc<Self> {
        Arc::new(fixture)
    }
}

impl<F: Networked> View<F> for AnyServer {
    fn of(fixture: F) -> Arc<Self> {
        Arc::new(fixture)
    }
}

/// [`Fixture`] describes these.
pub trait Servers: Send + Sync + 'static {
    fn holds_outlive_their_client(&self) -> bool;
    fn stores_expiry(&self) -> bool;
    fn fences(&self) -> bool;
    fn many_names(&self) -> u64;
    fn stop(&self);
    fn urls(&self) -> Vec<String>;
    fn fragile_urls(&self) -> Vec<String>;
    fn set_available(&self, available: bool);
    fn erase<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()>;
    fn leftovers(&self) -> BoxFuture<'_, Vec<String>>;
}

pub trait Reachable: Servers {
    fn proxy(&self) -> (Proxy, Vec<String>);
}

impl<F: Fixture> Servers for F {
    fn holds_outlive_their_client(&self) -> bool {
        F::HOLDS_OUTLIVE_THEIR_CLIENT
    }

    fn stores_expiry(&self) -> bool {
        F::STORES_EXPIRY
    }

    fn fences(&self) -> bool {
        F::FENCES
    }

    fn many_names(&self) -> u64 {
        F::MANY_NAMES
    }

    fn stop(&self) {
        Fixture::stop(self);
    }

    fn urls(&self) -> Vec<String> {
        Fixture::urls(self)
    }

    fn fragile_urls(&self) -> Vec<String> {
        Fixture::fragile_urls(self)
    }

    fn set_available(&self, available: bool) {
        Fixture::set_available(self, available);
    }

    fn erase<'a>(&'a self, name: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(Fixture::erase(self, name))
    }

    fn leftovers(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(Fixture::leftovers(self))
    }
}

impl<F: Networked> Reachable for F {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        Networked::proxy(self)
    }
}
