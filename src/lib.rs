//! Distributed locks for tokio.
