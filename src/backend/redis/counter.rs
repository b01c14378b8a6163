//! What the objects have in common whose script begins with `lua/shared/counter.lua`.

use super::call::Call;
use crate::backend::{Command, Expiry, HoldId, Reply, unsupported};

/// The commands that all objects with a count have. `call` begins the operation of a name.
pub(super) fn count_command<'a>(
    call: impl FnOnce(&'static str) -> Call<'a>,
    command: Command,
    request: HoldId,
) -> Reply<'a, Vec<i64>> {
    let call = match command {
        Command::Count => return call("count").command(),
        Command::TimeToLive => return call("ttl").command(),
        Command::Expire(expiry) => with_expiry(call("expire"), expiry),
        Command::TrySetFor(count, ttl) => call("try_set_for").argument(count).millis(ttl),
        Command::AddIfExists(amount) => call("add_if_exists").argument(amount),
        Command::TrySet(count) => call("try_set").argument(count),
        Command::Add(amount) => call("add").argument(amount),
        Command::Drain => call("drain"),
        Command::Delete => call("delete"),
        _ => return unsupported("this command"),
    };
    call.once(request).command()
}

/// Adds the arguments that `lua/shared/expiry.lua` reads.
fn with_expiry(call: Call<'_>, expiry: Expiry) -> Call<'_> {
    let (endless, ttls) = expiry.applies_to();
    let (command, time) = match expiry {
        Expiry::After(millis, _) => ("PEXPIRE", Some(millis)),
        Expiry::At(millis) => ("PEXPIREAT", Some(millis)),
        Expiry::Never => ("PERSIST", None),
    };
    call.argument(u8::from(endless))
        .argument(ttls.start())
        .argument(ttls.end())
        .argument(command)
        .optional(time)
}
