//! What only a quorum has.

mod connecting;
mod minority;
mod restarts;
mod votes;
