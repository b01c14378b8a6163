//! What the tasks of a workload use. `RedissonBench.java` knows each by its name.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Object {
    Lock,
    /// The lock, taken with a limit on the wait and with a lease.
    LeasedLock,
    /// The lock, whose holder reads a number from a bucket and writes the next.
    LockedBucket,
    FairLock,
    /// The read side of a read/write lock that nobody writes.
    ReadLock,
    /// Every tenth cycle of a task writes, and the others read.
    ReadWrite,
    Semaphore,
    /// The semaphore whose permits expire.
    Permits,
    /// A cycle takes one permit, of more than anyone can use.
    RateLimiter,
    /// A cycle sets a short text, and gets it.
    Bucket,
    /// A cycle puts that text in its task's own field, and gets it.
    Map,
    /// A cycle offers that text, and polls.
    Queue,
    /// A cycle adds a new item, and asks for it.
    BloomFilter,
}

impl Object {
    pub const ALL: [Self; 13] = [
        Self::Lock,
        Self::LeasedLock,
        Self::LockedBucket,
        Self::FairLock,
        Self::ReadLock,
        Self::ReadWrite,
        Self::Semaphore,
        Self::Permits,
        Self::RateLimiter,
        Self::Bucket,
        Self::Map,
        Self::Queue,
        Self::BloomFilter,
    ];

    /// More than there are tasks.
    const EVERYONE: u32 = 1 << 20;

    /// How many may be inside at once, if none of them writes.
    pub fn capacity(self) -> u32 {
        match self {
            Self::Lock | Self::LeasedLock | Self::LockedBucket | Self::FairLock => 1,
            Self::Semaphore | Self::Permits => 8,
            Self::ReadLock | Self::ReadWrite | Self::RateLimiter => Self::EVERYONE,
            Self::Bucket | Self::Map | Self::Queue | Self::BloomFilter => Self::EVERYONE,
        }
    }

    pub fn is_data(self) -> bool {
        matches!(
            self,
            Self::Bucket | Self::Map | Self::Queue | Self::BloomFilter
        )
    }

    /// Whether it ever keeps a task out, so that there is something to check.
    pub fn excludes(self) -> bool {
        self == Self::ReadWrite || self.capacity() < Self::EVERYONE
    }
}
