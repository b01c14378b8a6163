//! The work that every contender is given.

/// Tasks that lock and unlock without a pause. Task `i` of each process takes name `i % names`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Workload {
    /// Selects the workload on the command line.
    pub key: &'static str,
    pub title: &'static str,
    pub processes: usize,
    /// In each process.
    pub tasks: usize,
    pub names: usize,
}

impl Workload {
    pub const SINGLE: Self = Self::new("single", "1 task", 1, 1, 1);
    pub const NAMES_64: Self = Self::new("names64", "64 tasks, a name each", 1, 64, 64);
    pub const NAMES_256: Self = Self::new("names256", "256 tasks, a name each", 1, 256, 256);
    pub const HOT: Self = Self::new("hot", "64 tasks, one name", 1, 64, 1);
    pub const PROCESSES: Self =
        Self::new("processes", "4 processes x 16 tasks, one name", 4, 16, 1);

    pub const ALL: [Self; 5] = [
        Self::SINGLE,
        Self::NAMES_64,
        Self::NAMES_256,
        Self::HOT,
        Self::PROCESSES,
    ];

    const fn new(
        key: &'static str,
        title: &'static str,
        processes: usize,
        tasks: usize,
        names: usize,
    ) -> Self {
        Self {
            key,
            title,
            processes,
            tasks,
            names,
        }
    }
}
