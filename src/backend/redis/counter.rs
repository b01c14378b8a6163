//! What the objects have in common whose script begins with `lua/shared/counter.lua`.

use super::call::Call;
use crate::backend::{Command, HoldId, Reply, unsupported};

/// The commands that all objects with a count have. `call` begins the operation of a name.
pub(super) fn count_command<'a>(
    call: impl FnOnce(&'static str) -> Call<'a>,
    command: Command,
    request: HoldId,
) -> Reply<'a, Vec<i64>> {
    let call = match command {
        Command::Count => return call("count").command(),
        Command::TrySet(count) => call("try_set").argument(count),
        Command::Add(amount) => call("add").argument(amount),
        Command::Drain => call("drain"),
        Command::Delete => call("delete"),
        _ => return unsupported("this command"),
    };
    call.once(request).command()
}
