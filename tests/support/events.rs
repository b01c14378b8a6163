//! Records `tracing` events.
//!
//! The subscriber is global, since a client has a thread of its own. Tests are told apart by their lock's name or
//! their server's address.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Once;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Client, RLock};

const PREFIX: &str = "traced ";

/// Each event's subject, level and message.
static SEEN: Mutex<Vec<(String, Level, String)>> = Mutex::new(Vec::new());

struct Recorder;

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut subjects, mut message) = (Vec::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let text = || format!("{value:?}").trim_matches('"').to_owned();
            match field.name() {
                "lock" => subjects.extend(Some(text()).filter(|name| name.starts_with(PREFIX))),
                "server" => subjects.push(text()),
                "message" => message = text(),
                _ => {}
            }
        });
        for subject in subjects {
            let level = *event.metadata().level();
            SEEN.lock().push((subject, level, message.clone()));
        }
    }
}

pub fn record() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let subscriber = tracing_subscriber::registry().with(Recorder);
        tracing::subscriber::set_global_default(subscriber).unwrap();
    });
}

/// A lock whose events are recorded.
pub fn traced(client: &Client, name: &str) -> RLock {
    record();
    client.get_lock(format!("{PREFIX}{name}"))
}

pub fn count(lock: &RLock, level: Level, text: &str) -> usize {
    count_about(lock.name(), level, text)
}

pub fn warnings_about(server: SocketAddr, text: &str) -> usize {
    count_about(&server.to_string(), Level::WARN, text)
}

fn count_about(subject: &str, level: Level, text: &str) -> usize {
    let seen = SEEN.lock();
    let about = seen.iter().filter(|event| event.0 == subject);
    about
        .filter(|event| event.1 == level && event.2.contains(text))
        .count()
}
