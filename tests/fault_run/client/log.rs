//! The library's warnings, which go to standard error. Those about a failed renewal go into the history too.

use std::io::{self, Write};
use std::sync::Arc;

use super::witness::Witness;
use crate::history::Event;

/// Gets each warning in one write.
pub struct Log(pub Arc<Witness>);

impl Write for Log {
    fn write(&mut self, warning: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(warning);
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
