//! Which Redis the tests run on, and what an old one lacks.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, panic};

pub(crate) const PROGRAM_VARIABLE: &str = "FERRISSON_REDIS_SERVER";

/// Every server from Redis 7 on has them all.
#[derive(Clone, Copy, Debug)]
pub enum Feature {
    /// Users, with rules for channels and subcommands.
    Acl,
    Blmove,
    ErrorStats,
    PausedWrites,
    ShardedChannels,
    Tls,
    UnknownEndpoints,
}

impl Feature {
    fn first_version(self) -> (u32, u32) {
        match self {
            Self::Tls => (6, 0),
            Self::Blmove | Self::ErrorStats | Self::PausedWrites => (6, 2),
            Self::Acl | Self::ShardedChannels | Self::UnknownEndpoints => (7, 0),
        }
    }

    /// If the server lacks it, says that the caller's test is left out from there on.
    #[track_caller]
    pub fn is_missing(self) -> bool {
        let is_missing = is_older_than(self.first_version());
        if is_missing {
            let place = panic::Location::caller();
            let note = format!("LEFT OUT: {place} needs {self:?}, which this Redis lacks\n");
            // `eprintln!` would be captured, and not shown for a test that passes.
            let _ = io::stderr().write_all(note.as_bytes());
        }
        is_missing
    }
}

/// Ends a test aloud if the server lacks a [`Feature`]. A test that returns no `Result` adds `()`.
#[macro_export]
macro_rules! needs {
    ($feature:ident) => {
        if $crate::redis_version::Feature::$feature.is_missing() {
            return Ok(());
        }
    };
    ($feature:ident, ()) => {
        if $crate::redis_version::Feature::$feature.is_missing() {
            return;
        }
    };
}

pub(crate) fn program() -> OsString {
    env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| "redis-server".into())
}

/// False if the program does not tell its version.
pub fn is_older_than(version: (u32, u32)) -> bool {
    static VERSION: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
        let output = Command::new(program()).arg("--version").output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        let mut numbers = text.split_once(" v=")?.1.split('.');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    });
    VERSION.is_some_and(|own| own < version)
}
