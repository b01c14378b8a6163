//! What stands in for Java's `finally` and its annotations.

mod calls;
mod election;
#[cfg(feature = "tower")]
mod layers;
