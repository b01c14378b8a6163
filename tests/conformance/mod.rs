//! What holds on every backend. These tests know a backend only as a [`Fixture`](crate::support::Fixture).

mod bad_input;
mod blocks;
mod cancellation;
mod deadlines;
mod exclusion;
mod fencing;
mod growth;
mod guards;
mod loss;
mod owners;
mod plain;
mod reentry;
mod scopes;
mod shutdown;
mod thread_safety;
mod wake_ups;

mod memory;
