//! The number of items left. It lives in a file, so that it is the same on every lock backend.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

/// Reading and writing are separate steps, as a `SELECT` and an `UPDATE` are.
pub struct Stock(File);

impl Stock {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).open(path).map(Self)
    }

    pub fn read(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.rewind()?;
        self.0.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn write(&mut self, left: u64) -> io::Result<()> {
        self.0.rewind()?;
        self.0.write_all(&left.to_le_bytes())
    }
}
