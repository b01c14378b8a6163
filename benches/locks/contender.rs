//! Who is measured.

/// A library, and a way to call it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Contender {
    /// Selects the contender on the command line, as its library's name does.
    pub key: &'static str,
    /// Contenders of one library share their processes, and the fastest of them counts.
    pub library: &'static str,
    /// The method of the worker's `bench` request.
    pub style: &'static str,
}

impl Contender {
    pub const OURS: Self = Self::new("ferrisson", "ferrisson", "tasks");
    pub const NO_LOCK: Self = Self::new("none", "none", "tasks");

    pub const ALL: [Self; 4] = [
        Self::OURS,
        Self::new("redisson-threads", "redisson", "threads"),
        Self::new("redisson-async", "redisson", "async"),
        Self::new("rslock", "rslock", "tasks"),
    ];

    const fn new(key: &'static str, library: &'static str, style: &'static str) -> Self {
        Self {
            key,
            library,
            style,
        }
    }

    pub fn is_java(self) -> bool {
        self.library == "redisson"
    }
}
