//! What this process has used. Its memory is known on Linux.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::Result;
use crate::machine::proc_field;

pub fn resident_bytes() -> Result<usize> {
    memory("VmRSS")
}

pub fn peak_bytes() -> Result<usize> {
    memory("VmHWM")
}

pub fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

fn memory(field: &str) -> Result<usize> {
    let size = proc_field("/proc/self/status", field)?;
    Ok(size.trim_end_matches(" kB").parse::<usize>()? * 1024)
}
