//! How many holders are inside each lock, in all processes, kept in a file that they all map.
//!
//! This costs a cycle two atomic additions, and depends on no lock under test. `Occupancy.java` is its twin.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use memmap2::MmapRaw;
use tempfile::NamedTempFile;

/// A cache line for each name.
const SLOT_BYTES: usize = 64;

pub struct Occupancy(MmapRaw);

impl Occupancy {
    pub fn create_file(names: usize) -> io::Result<NamedTempFile> {
        let file = NamedTempFile::with_prefix("ferrisson-bench-")?;
        file.as_file().set_len((names * SLOT_BYTES) as u64)?;
        Ok(file)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?).map(Self)
    }

    /// Takes up `size` places, and returns how many are taken now.
    pub fn enter(&self, name: usize, size: u64) -> u64 {
        self.slot(name).fetch_add(size, SeqCst) + size
    }

    pub fn leave(&self, name: usize, size: u64) {
        self.slot(name).fetch_sub(size, SeqCst);
    }

    fn slot(&self, name: usize) -> &AtomicU64 {
        assert!(name < self.0.len() / SLOT_BYTES);
        // SAFETY: the slot is aligned and lies within the mapping, which lives as long as `self`. The file keeps its
        // size, and every process touches it with atomic operations only.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().add(name * SLOT_BYTES).cast()) }
    }
}
