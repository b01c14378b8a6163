//! The library's warnings, which go to standard error. Those about a failed renewal go into the history too.
//! So does what a client does to a queue without a caller. Local hand-overs are only counted.

use std::io::{self, Write};
use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::witness::Witness;
use crate::board::Tally;
use crate::history::Event;
use crate::queue_steps::Step;

pub fn start(witness: Arc<Witness>) {
    let wanted = Targets::new().with_default(LevelFilter::WARN);
    let wanted = wanted.with_target("ferrisson::hand_over", LevelFilter::TRACE);
    let wanted = wanted.with_target("ferrisson::data::queue", LevelFilter::DEBUG);
    let log = tracing_subscriber::fmt::layer().with_writer(move || Log(witness.clone()));
    tracing_subscriber::registry().with(wanted).with(log).init();
}

/// The queue and the number of items in an event with this message.
fn items_in<'a>(text: &'a str, message: &str) -> Option<(&'a str, u64)> {
    let (_, fields) = text.split_once(message)?;
    let (name, rest) = fields.strip_prefix(" queue=\"")?.split_once("\" items=")?;
    Some((name, rest.split_whitespace().next()?.parse().ok()?))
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
        if let Some((name, items)) = items_in(&text, "items were put back") {
            self.0.journal.queue(name, Step::PutBack { items });
        }
        if let Some((name, items)) = items_in(&text, "items may be lost") {
            self.0.journal.queue(name, Step::Unknown { items });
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
