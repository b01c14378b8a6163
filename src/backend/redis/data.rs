//! The commands of data objects, as arguments of `lua/data/commands.lua`.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::session::Session;
use crate::backend::data::{Condition, Data, DataCommand, KeyType, decimal};
use crate::backend::{Reply, Watch};
use crate::listeners::Callback;
use crate::resp::{RedisValue, Script};

static SCRIPT: LazyLock<Script> = script!["data/commands"];

impl Data for Session {
    fn run<'a>(
        &'a self,
        key: &'a str,
        key_type: Option<KeyType>,
        commands: &'a [DataCommand],
    ) -> Reply<'a, Vec<RedisValue>> {
        let (type_name, wanted) = key_type.map_or(("", ""), |it| (it.name, it.description));
        let (mut companions, mut arguments) = (Vec::new(), vec![Cow::from(type_name.as_bytes())]);
        let word = match commands {
            [only] if only.companion.is_none() && only.condition.is_none() => {
                arguments.push(only.name.as_bytes().into());
                arguments.extend(only.arguments.iter().map(Cow::from));
                "run_one"
            }
            _ => {
                describe(commands, &mut companions, &mut arguments);
                "run"
            }
        };
        let timeout = self.timing.response_timeout;
        Box::pin(async move {
            let (script, keys) = ((&*SCRIPT, wanted), (key, &companions[..]));
            self.query(script, word, keys, &arguments, timeout).await
        })
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        Box::new(self.redis.subscribe_to_topic(topic.to_owned(), callback))
    }
}

/// The script's name for a condition, and its operand.
fn describe<'a>(
    commands: &'a [DataCommand],
    companions: &mut Vec<String>,
    arguments: &mut Vec<Cow<'a, [u8]>>,
) {
    for command in commands {
        companions.extend(command.companion.clone());
        let key_index = 1 + command.companion.as_ref().map_or(0, |_| companions.len());
        let (condition, operand) = words_of(command.condition.as_ref());
        arguments.extend([
            command.name.as_bytes().into(),
            decimal(key_index).into(),
            condition.as_bytes().into(),
            operand,
            decimal(command.arguments.len()).into(),
        ]);
        arguments.extend(command.arguments.iter().map(Cow::from));
    }
    arguments.push(decimal(1 + companions.len()).into());
}

fn words_of(condition: Option<&Condition>) -> (&'static str, Cow<'_, [u8]>) {
    match condition {
        None => ("", Cow::default()),
        Some(Condition::Absent) => ("absent", Cow::default()),
        Some(Condition::Present) => ("present", Cow::default()),
        Some(Condition::Equal(expected)) => ("equal", expected.into()),
        Some(Condition::EqualOrAbsent(expected)) => ("equal or absent", expected.into()),
        Some(Condition::AtMost(limit)) => ("at most", decimal(limit).into()),
    }
}
