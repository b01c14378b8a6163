//! What the figures were measured on.

use std::{fmt, fs, thread};

use harness::redis_server::RedisServer;

use crate::Result;

pub struct Machine {
    /// Known on Linux.
    pub cpu: Option<String>,
    pub cores: usize,
    pub redis: String,
}

impl Machine {
    pub fn examine() -> Result<Self> {
        let server = RedisServer::try_start(&[])?;
        let info: redis::InfoDict = server.ask(&["INFO"])?;
        Ok(Self {
            cpu: proc_field("/proc/cpuinfo", "model name").ok(),
            cores: thread::available_parallelism()?.get(),
            redis: info.get("redis_version").ok_or("INFO has no version")?,
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Redis {} on loopback, {} cores", self.redis, self.cores)?;
        self.cpu.iter().try_for_each(|cpu| write!(f, " of {cpu}"))
    }
}

/// The first value of this name in one of Linux's files of `name: value` lines.
pub fn proc_field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let field = fields.find(|field| field.0.trim() == name);
    let (_, value) = field.ok_or_else(|| format!("{path} has no {name}"))?;
    Ok(value.trim().to_owned())
}
