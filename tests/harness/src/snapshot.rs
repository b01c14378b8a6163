//! A copy of a folder in memory, which leaves nothing to clean up.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

pub enum Snapshot {
    File(Vec<u8>),
    Folder(Vec<(OsString, Snapshot)>),
}

impl Snapshot {
    pub fn read(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            return fs::read(path).map(Self::File);
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            entries.push((entry.file_name(), Self::read(&entry.path())?));
        }
        Ok(Self::Folder(entries))
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::File(bytes) => fs::write(path, bytes),
            Self::Folder(entries) => {
                fs::create_dir(path)?;
                let mut entries = entries.iter();
                entries.try_for_each(|(name, entry)| entry.write(&path.join(name)))
            }
        }
    }
}
