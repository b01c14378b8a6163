//! What a store must do to carry data objects: run Redis commands, and deliver messages.

use super::{Reply, Watch};
use crate::listeners::Callback;
pub(crate) use crate::resp::{RedisValue, keys, unreadable_reply};

pub(crate) trait Data: Send + Sync {
    /// Runs the commands in order, atomically and once, until a [check](DataCommand::check) fails. Returns the
    /// replies of those that ran, except the checks. None runs if `key` exists with another type than `key_type`.
    ///
    /// On Redis they pass through Lua, which takes about 7,000 arguments in all, and rounds an integer reply
    /// above 2^53. Read such a number back as a string.
    fn run<'a>(
        &'a self,
        key: &'a str,
        key_type: Option<KeyType>,
        commands: &'a [DataCommand],
    ) -> Reply<'a, Vec<RedisValue>>;

    /// Delivers what `PUBLISH` sends to the topic. All subscriptions of one client count as one receiver.
    fn subscribe(&self, topic: &str, callback: Callback) -> Watch;
}

#[derive(Clone, Copy)]
pub(crate) struct KeyType {
    /// As `TYPE` gives it.
    pub name: &'static str,
    /// For errors, such as "a map".
    pub description: &'static str,
}

/// A Redis command of the form `NAME key arguments...`.
pub(crate) struct DataCommand {
    pub name: &'static str,
    /// A key to use in place of the object's own. It must be in the same hash slot.
    pub companion: Option<String>,
    pub arguments: Vec<Vec<u8>>,
    pub condition: Option<Condition>,
}

/// What a check demands of a reply that is a string or nil.
pub(crate) enum Condition {
    Absent,
    Present,
    Equal(Vec<u8>),
    EqualOrAbsent(Vec<u8>),
    /// It is absent, or a decimal number no higher than this.
    AtMost(u64),
}

/// A command on the object's key.
pub(crate) fn command(name: &'static str, arguments: impl Into<Vec<Vec<u8>>>) -> DataCommand {
    DataCommand {
        name,
        companion: None,
        arguments: arguments.into(),
        condition: None,
    }
}

/// A number as an argument.
pub(crate) fn decimal(number: impl ToString) -> Vec<u8> {
    number.to_string().into()
}

impl DataCommand {
    pub fn on(mut self, companion: String) -> Self {
        self.companion = Some(companion);
        self
    }

    /// Makes it a check: the commands after it run only if its reply meets the condition.
    pub fn check(mut self, condition: Condition) -> Self {
        self.condition = Some(condition);
        self
    }
}
