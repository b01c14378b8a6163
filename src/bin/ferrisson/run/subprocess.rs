//! Starting this program again, as the watcher or the launcher.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use super::signals::with_signals_blocked;

/// The process has a group of its own and every signal blocked. `role` is its first argument.
pub fn spawn(role: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
    let mut command = Command::new(this_program());
    prepare(command.arg(role).process_group(0));
    with_signals_blocked(|| command.spawn())
}

fn this_program() -> PathBuf {
    // This link still leads to the running version after an upgrade has replaced the file.
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() {
        return link;
    }
    env::current_exe().unwrap_or_else(|_| env::args_os().next().unwrap_or_default().into())
}
