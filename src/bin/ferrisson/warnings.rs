//! The library's warnings, on standard error.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::failure::Result;
use crate::output;
use crate::run::with_signals_blocked;

/// More are dropped while nobody reads standard error.
const MOST_UNWRITTEN: usize = 256;

/// A thread of its own writes them, so that a full pipe holds up no renewal.
pub struct Warnings {
    queue: Queue,
    writer: JoinHandle<()>,
}

/// `None` ends the writer.
#[derive(Clone)]
struct Queue(SyncSender<Option<String>>);

impl Warnings {
    pub fn show() -> Result<Self> {
        let (sender, lines) = sync_channel(MOST_UNWRITTEN);
        let write = move || {
            let mut previous = String::new();
            while let Ok(Some(line)) = lines.recv() {
                // A failed request is retried many times a second.
                if line != previous {
                    output::complain(format_args!("warning: {line}"));
                    previous = line;
                }
            }
        };
        let writer = with_signals_blocked(|| Builder::new().spawn(write))?;
        let queue = Queue(sender);
        let ours = Targets::new().with_target("ferrisson", Level::WARN);
        let subscriber = tracing_subscriber::registry().with(ours);
        tracing::subscriber::set_global_default(subscriber.with(queue.clone()))
            .expect("this is the only subscriber");
        Ok(Self { queue, writer })
    }

    /// Waits until the warnings so far are written.
    pub fn finish(self) {
        let _ = self.queue.0.send(None);
        let _ = self.writer.join();
    }
}

impl<S: Subscriber> Layer<S> for Queue {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        let _ = DefaultFields::new().format_fields(Writer::new(&mut line), event);
        let _ = self.0.try_send(Some(line));
    }
}
