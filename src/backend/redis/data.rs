//! The commands of data objects, as arguments of `lua/data/batch.lua`.

use std::sync::LazyLock;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use smallvec::SmallVec;

use super::session::Session;
use crate::backend::data::{Awaited, Condition, Data, DataCommand, Replicated, Target, decimal};
use crate::backend::{Reply, Watch};
use crate::failure::Failure;
use crate::listeners::Callback;
use crate::resp::{
    Action, BLOCK_FOR, DataWrite, KnownReplicas, Operation, Outcome, Packer, Protocol, RedisValue,
    Replication, ScanPosition, Script, unreadable_reply,
};

/// How many values an operation may have outside an array. Lua unpacks those onto a stack of 8,000.
const MOST_VALUES: usize = 7000;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    let parts = [
        include_str!("../../../lua/data/attempt.lua"),
        "local function define_operations()",
        include_str!("../../../lua/lock/common.lua"),
        include_str!("../../../lua/shared/start.lua"),
        include_str!("../../../lua/data/procedures.lua"),
        "local function define_procedures()",
        include_str!("../../../lua/data/delayed_queue.lua"),
        include_str!("../../../lua/data/map_cache.lua"),
        include_str!("../../../lua/data/sample.lua"),
        "end",
        include_str!("../../../lua/data/operations.lua"),
        "end",
        include_str!("../../../lua/data/batch.lua"),
    ];
    Script::new(Protocol::Data, &parts)
});

impl Data for Session {
    fn run<'a>(&'a self, key: &'a str, commands: &'a [DataCommand]) -> Reply<'a, Vec<RedisValue>> {
        let operation = self.script_operation(key, commands);
        Box::pin(self.redis.run_for_data(operation).map(replies))
    }

    fn run_replicated<'a>(
        &'a self,
        key: &'a str,
        commands: &'a [DataCommand],
        write: DataWrite,
    ) -> Reply<'a, Replicated> {
        let mut operation = self.script_operation(key, commands);
        operation.replication = Replication::Reported(write);
        let read = |outcome: Result<Outcome, Failure>| match outcome?.with_limit().0 {
            Outcome::Unconfirmed(it) => Ok((it.0, Some(it.1))),
            outcome => Ok((replies(Ok(outcome))?, None)),
        };
        Box::pin(self.redis.run_for_data(operation).map(read))
    }

    fn replicas_of(&self, key: &str) -> KnownReplicas {
        self.redis.replicas_of(key)
    }

    fn begin_closing(&self) {
        self.redis.begin_closing();
    }

    fn send<'a>(
        &'a self,
        keys: &'a [&'a [u8]],
        name: &'static str,
        arguments: &'a [Vec<u8>],
    ) -> Reply<'a, RedisValue> {
        let size = arguments.iter().map(Vec::len).sum();
        let mut operation = self.operation(Action::Command(name), keys.iter().copied(), size);
        arguments
            .iter()
            .fold(&mut operation, |operation, it| operation.bytes(it));
        let only_reply = |outcome| replies(outcome)?.pop().ok_or_else(unreadable_reply);
        Box::pin(self.redis.run_for_data(operation).map(only_reply))
    }

    fn scan<'a>(
        &'a self,
        pattern: &'a str,
        position: ScanPosition,
    ) -> Reply<'a, (Vec<Vec<u8>>, Option<ScanPosition>)> {
        Box::pin(async move { self.redis.scan(&["MATCH", pattern], position).await })
    }

    fn wait<'a>(&'a self, key: &'a str, awaited: Awaited) -> BoxFuture<'a, bool> {
        let (seconds, millis) = (
            BLOCK_FOR.as_secs().to_string(),
            BLOCK_FOR.as_millis().to_string(),
        );
        let (name, arguments) = match &awaited {
            // It moves the head to where it is.
            Awaited::Item => ("BLMOVE", vec![key, key, "LEFT", "LEFT", &seconds]),
            Awaited::EntryAfter(id) => (
                "XREAD",
                vec!["COUNT", "1", "BLOCK", &millis, "STREAMS", key, id],
            ),
        };
        let arguments = arguments.into_iter().map(str::to_owned).collect();
        Box::pin(self.redis.block_on(key, name, arguments))
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        Box::new(self.redis.subscribe_to_topic(topic.to_owned(), callback))
    }

    fn subscribe_to_pattern(&self, pattern: &str, callback: Callback) -> Watch {
        Box::new(self.redis.subscribe_to_pattern(pattern, callback))
    }
}

impl Session {
    fn script_operation(&self, key: &str, commands: &[DataCommand]) -> Operation {
        // While its slot moves, a node runs a script only if it has all the keys. So only those in use are declared.
        let mut keys = SmallVec::<[&str; 5]>::new();
        for used in commands.iter().flat_map(|it| keys_of(it, key)) {
            if !keys.contains(&used) {
                keys.push(used);
            }
        }
        let size = commands
            .iter()
            .map(|it| it.size() + 5 * it.arguments.len() + 64)
            .sum();
        let keys_as_bytes = keys.iter().map(|it| it.as_bytes());
        let mut operation = self.operation(Action::Script(&SCRIPT), keys_as_bytes, size);
        operation.packed(|packer| match commands {
            _ if keys.len() == 1 && fit_a_sequence(commands) => {
                if commands.len() > 1 {
                    packer.number(commands.len());
                }
                for command in commands {
                    packer.string(command.name.as_bytes());
                    pack_arguments(packer.number(command.arguments.len()), command);
                }
            }
            [only]
                if only.condition.is_none()
                    && matches!(&only.target, Target::Several(it) if it.len() == keys.len()) =>
            {
                packer.array(1 + only.arguments.len());
                pack_arguments(packer.string(only.name.as_bytes()), only);
            }
            _ => {
                packer.array(commands.len());
                commands.iter().for_each(|it| pack(packer, it, key, &keys));
            }
        });
        operation
    }

    fn operation<'a>(
        &self,
        action: Action,
        mut keys: impl Iterator<Item = &'a [u8]>,
        size: usize,
    ) -> Operation {
        let first = keys.next().unwrap_or_default();
        let mut operation = Operation::sized(action, first, size, self.timing.response_timeout);
        keys.fold(&mut operation, Operation::key_of_bytes);
        operation
    }
}

fn replies(outcome: Result<Outcome, Failure>) -> Result<Vec<RedisValue>, Failure> {
    match outcome? {
        Outcome::Data(replies) => Ok(replies),
        Outcome::Foreign(found) => Err(Failure::wrong_type(&found)),
        _ => Err(unreadable_reply()),
    }
}

fn keys_of<'a>(command: &'a DataCommand, own: &'a str) -> impl Iterator<Item = &'a str> {
    let (one, several) = match &command.target {
        Target::Own => (Some(own), &[][..]),
        Target::Other(key) => (Some(key.as_str()), &[][..]),
        Target::Several(keys) => (None, &keys[..]),
    };
    one.into_iter().chain(several.iter().map(String::as_str))
}

/// Whether they are plain commands with no condition, and few enough to be packed outside an array.
fn fit_a_sequence(commands: &[DataCommand]) -> bool {
    let is_plain =
        |it: &DataCommand| it.condition.is_none() && !matches!(it.target, Target::Several(_));
    let values = commands.iter().map(|it| 2 + it.arguments.len());
    commands.iter().all(is_plain) && values.sum::<usize>() <= MOST_VALUES
}

fn pack(packer: &mut Packer<'_>, command: &DataCommand, own: &str, declared: &[&str]) {
    packer
        .array(4 + command.arguments.len())
        .string(command.name.as_bytes());
    if let Target::Several(keys) = &command.target {
        packer.array(keys.len());
    }
    for key in keys_of(command, own) {
        packer.number(1 + declared.iter().take_while(|it| **it != key).count());
    }
    match &command.condition {
        None => packer.string(b"").string(b""),
        Some(Condition::Absent) => packer.string(b"absent").string(b""),
        Some(Condition::Present) => packer.string(b"present").string(b""),
        Some(Condition::Equal(expected)) => packer.string(b"equal").string(expected),
        Some(Condition::EqualOrAbsent(expected)) => {
            packer.string(b"equal or absent").string(expected)
        }
        Some(Condition::AtMost(limit)) => packer.string(b"at most").string(&decimal(limit)),
        Some(condition @ (Condition::Within(range) | Condition::Outside(range))) => {
            let name = if matches!(condition, Condition::Within(_)) {
                "within"
            } else {
                "outside"
            };
            packer.string(name.as_bytes()).array(2);
            packer
                .string(&decimal(range.start()))
                .string(&decimal(range.end()))
        }
    };
    pack_arguments(packer, command);
}

fn pack_arguments(packer: &mut Packer<'_>, command: &DataCommand) {
    (command.arguments.iter()).fold(packer, |packer, it| packer.string(it));
}
