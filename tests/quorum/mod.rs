//! What only a quorum has.

mod connecting;
mod forced_answers;
mod minority;
#[cfg(all(feature = "mysql", feature = "zookeeper"))]
mod mixed;
mod recent_starts;
mod restarts;
mod votes;
