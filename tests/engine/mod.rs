//! Tests that need the crate's private types, so they are a module of the library: `cargo test --lib engine_tests`.

mod counter;
mod driver;
mod hold;
mod queue;
mod simulation;
mod turns;
