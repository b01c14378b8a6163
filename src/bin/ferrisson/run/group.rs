//! The command's process group.

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// Its id is also that of the command's process.
#[derive(Clone, Copy)]
pub struct Group(pub Pid);

impl Group {
    /// It does nothing if the group has ended, or belongs to another user.
    pub fn signal(self, signal: Signal) {
        let _ = killpg(self.0, signal);
    }

    /// Also wakes stopped processes, so that they can act on it.
    pub fn terminate(self) {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
    }

    /// A process that has ended counts until it is reaped.
    pub fn exists(self) -> bool {
        killpg(self.0, None) != Err(Errno::ESRCH)
    }
}
