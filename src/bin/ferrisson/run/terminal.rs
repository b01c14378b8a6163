//! The controlling terminal, which only one process group may read at a time.

use std::fs::File;

use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

pub struct Terminal(File);

impl Terminal {
    /// `None` for a process that has none, as under cron.
    pub fn open() -> Option<Self> {
        File::open("/dev/tty").ok().map(Self)
    }

    pub fn is_ours(&self) -> bool {
        tcgetpgrp(&self.0) == Ok(getpgrp())
    }

    /// Does nothing while this process is in the background.
    pub fn lend(&self, group: Pid) {
        if self.is_ours() {
            let _ = tcsetpgrp(&self.0, group);
        }
    }

    /// False if `group` did not have it.
    pub fn take_back(&self, group: Pid) -> bool {
        tcgetpgrp(&self.0) == Ok(group) && tcsetpgrp(&self.0, getpgrp()).is_ok()
    }
}
