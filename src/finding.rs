//! What a look at a deployment has found.

use std::time::{Duration, SystemTime};

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Severity {
    /// Nothing needs to change.
    Fine,
    /// Locks work, with a risk or a cost that you should know of.
    Warning,
    /// Locks do not work.
    Problem,
}

/// One thing that [`Client::diagnose`](crate::Client::diagnose) has found.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// A word or two, such as `eviction`.
    pub topic: &'static str,
    /// What was found, and what that means for locks.
    pub message: String,
}

/// Java's clients and ours disagree on deadlines by as much as the clocks do.
const LARGEST_OFFSET: Duration = Duration::from_secs(1);

impl Finding {
    pub(crate) fn new(severity: Severity, topic: &'static str, message: impl Into<String>) -> Self {
        let message = message.into().replace(char::is_control, " ");
        Self {
            severity,
            topic,
            message,
        }
    }

    pub(crate) fn fine(topic: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Fine, topic, message)
    }

    pub(crate) fn warning(topic: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, topic, message)
    }

    /// For a server whose clock showed `seconds` since 1970 in a reply to a request that left at `asked` and has just come.
    pub(crate) fn of_clock(seconds: f64, asked: SystemTime) -> Self {
        let since_1970 = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64()
        };
        let offset = seconds - (since_1970(asked) + since_1970(SystemTime::now())) / 2.0;
        let side = if offset < 0.0 { "behind" } else { "ahead of" };
        let fact = format!(
            "The server's clock is {:.3} s {side} this machine's.",
            offset.abs()
        );
        if offset.abs() <= LARGEST_OFFSET.as_secs_f64() {
            return Self::fine("clock", fact);
        }
        let meaning = "Locks still exclude, but Java times permits, limiters, fair queues and caches by its own clock. Synchronize them.";
        Self::warning("clock", format!("{fact} {meaning}"))
    }
}
