//! The commands that a server runs, by its own statistics.

use std::collections::BTreeMap;

use harness::redis_server::RedisServer;

use crate::Result;

/// Calls by command, since `reset`. Redis also counts those that scripts make.
pub struct Traffic(pub BTreeMap<String, u64>);

impl Traffic {
    pub fn reset(server: &RedisServer) -> Result<()> {
        Ok(server.ask(&["CONFIG", "RESETSTAT"])?)
    }

    /// Leaves out the reset. The `INFO` that asks is not counted until it has answered.
    pub fn read(server: &RedisServer) -> Result<Self> {
        let statistics: String = server.ask(&["INFO", "commandstats"])?;
        let mut calls = BTreeMap::new();
        for line in statistics
            .lines()
            .filter_map(|line| line.strip_prefix("cmdstat_"))
        {
            let (command, rest) = line.split_once(":calls=").ok_or("INFO has no calls")?;
            let (count, _) = rest.split_once(',').ok_or("INFO has only calls")?;
            calls.insert(command.to_owned(), count.parse()?);
        }
        calls.remove("config|resetstat");
        Ok(Self(calls))
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn script_calls(&self) -> u64 {
        let scripts = ["eval", "evalsha"].iter();
        scripts.filter_map(|&command| self.0.get(command)).sum()
    }
}
