//! The data that ported code keeps beside its locks.

#[macro_use]
mod expiry;
#[macro_use]
mod members;

mod arguments;
mod atomic_double;
mod atomic_long;
mod batch;
mod bloom_filter;
mod bucket;
pub mod codec;
mod duplicate_guard;
mod handle;
mod keys;
mod list;
mod map;
mod object;
mod pages;
mod queue;
mod registry;
mod replies;
mod schedule;
mod script;
mod set;
mod sorted_set;
mod stream;
mod topic;

pub use arguments::{Argument, EntryArgument};
pub use atomic_double::RAtomicDouble;
pub use atomic_long::RAtomicLong;
pub use batch::{BatchResult, RBatch};
pub use bloom_filter::RBloomFilter;
pub use bucket::RBucket;
pub use duplicate_guard::{DuplicateGuard, Mark};
pub(crate) use handle::DataClient;
pub use keys::RKeys;
pub use list::RList;
pub use map::{RMap, RMapCache};
pub(crate) use members::digest;
pub use pages::DataStream;
pub use queue::{RBlockingQueue, RDelayedQueue, RDeque, RQueue};
pub use script::RScript;
pub use set::RSet;
pub use sorted_set::RScoredSortedSet;
pub use stream::{PendingEntry, RStream, StreamMessage, StreamMessageId};
pub use topic::{RPatternTopic, RTopic, TopicStream};
