//! The test suite. It starts its own servers, and needs `redis-server` installed.
//!
//! A test is an `async fn` that takes an [`support::Env`]. The list at the end of its file says where it runs; one that
//! is missing from the list is reported as dead code.

#[macro_use]
mod support;

mod conformance;
mod deployments;
mod family;
mod faults;
#[cfg(feature = "mysql")]
mod mysql;
mod quorum;
mod redis;
#[cfg(feature = "zookeeper")]
mod zookeeper;
