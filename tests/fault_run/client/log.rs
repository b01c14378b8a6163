//! The library's warnings, which go to standard error. Those about a failed renewal go into the history too.
//! Local hand-overs are only counted.

use std::io::{self, Write};
use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::witness::Witness;
use crate::board::Tally;
use crate::history::Event;

pub fn start(witness: Arc<Witness>) {
    let wanted = Targets::new().with_default(LevelFilter::WARN);
    let wanted = wanted.with_target("ferrisson::hand_over", LevelFilter::TRACE);
    let log = tracing_subscriber::fmt::layer().with_writer(move || Log(witness.clone()));
    tracing_subscriber::registry().with(wanted).with(log).init();
}

/// Gets each event in one write.
struct Log(Arc<Witness>);

impl Write for Log {
    fn write(&mut self, warning: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(warning);
        if text.contains("handed over locally") {
            self.0.board.add(Tally::HandOvers);
            return Ok(warning.len());
        }
        let rest = text.split_once("renewal failed lock=\"");
        if let Some((name, _)) = rest.and_then(|(_, rest)| rest.split_once('"')) {
            self.0
                .journal
                .record(Event::Unreached { name: name.into() });
        }
        io::stderr().write_all(warning).map(|()| warning.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
