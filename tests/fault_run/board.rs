//! What the processes of a run share, in a file that they all map: tallies, and a register for each lock.
//!
//! Each change is one atomic operation, so a process that is frozen or killed holds nobody up.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::UNIX_EPOCH;

use memmap2::MmapRaw;

const CELLS: usize = 4096;
/// A register has the highest token that it has seen above this many bits, and its version in them.
const VERSION_BITS: u32 = 22;
/// The cell that has the start of the run, in microseconds since 1970. It lies between tallies and registers.
const START: usize = 64;

#[derive(Clone, Copy)]
pub enum Tally {
    Grants,
    Reentries,
    Busy,
    Cancelled,
    Lost,
    Unavailable,
    /// Reads and writes that a register refused for their token.
    FencedOff,
    /// Of clients, while the faults last.
    Kills,
    ClientsRecovered,
    FairLocks,
    MultiLocks,
    /// Of locks and plain permits, with no request.
    HandOvers,
    /// That were counted down to the end.
    Latches,
    /// Shorter than a lease.
    QuickFailovers,
    SlowFailovers,
    /// Of queue items.
    Offers,
}

pub struct Board(MmapRaw);

impl Board {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true);
        let file = options.open(folder.join("board"))?;
        file.set_len((CELLS * size_of::<u64>()) as u64)?;
        let board = Self(MmapRaw::map_raw(&file)?);
        let now = UNIX_EPOCH.elapsed().map_err(io::Error::other)?.as_micros() as u64;
        // The first to open it sets it.
        let _ = board.cell(START).compare_exchange(0, now, SeqCst, SeqCst);
        Ok(board)
    }

    pub fn add(&self, tally: Tally) {
        self.cell(tally as usize).fetch_add(1, SeqCst);
    }

    /// A number that no other queue item of the run has.
    pub fn next_item(&self) -> u64 {
        self.cell(Tally::Offers as usize).fetch_add(1, SeqCst)
    }

    pub fn total(&self, tally: Tally) -> u64 {
        self.cell(tally as usize).load(SeqCst)
    }

    /// The register's version, unless it has seen a higher token.
    pub fn read(&self, register: usize, token: u64) -> Option<u64> {
        self.access(register, token, 0)
    }

    /// Makes a new version and gives the one that it replaced, unless the register has seen a higher token.
    pub fn write(&self, register: usize, token: u64) -> Option<u64> {
        self.access(register, token, 1)
    }

    fn access(&self, register: usize, token: u64, step: u64) -> Option<u64> {
        // Redis's tokens follow the clock, and fit in a register only when counted from the start.
        let start = self.cell(START).load(SeqCst);
        let token = token.checked_sub(start).unwrap_or(token);
        assert!(token.leading_zeros() >= VERSION_BITS, "{token} is too high");
        let version = |cell: u64| cell % (1 << VERSION_BITS);
        let cell = self.cell(CELLS - 1 - register);
        let before = cell.fetch_update(SeqCst, SeqCst, |cell| {
            (token >= cell >> VERSION_BITS).then(|| token << VERSION_BITS | version(cell + step))
        });
        if before.is_err() {
            self.add(Tally::FencedOff);
        }
        before.ok().map(version)
    }

    fn cell(&self, index: usize) -> &AtomicU64 {
        assert!(index < CELLS);
        // SAFETY: the cell is aligned and lies within the mapping, which lives as long as `self`. The file keeps its
        // size, and every process touches it with atomic operations only.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().cast::<u64>().add(index)) }
    }
}
