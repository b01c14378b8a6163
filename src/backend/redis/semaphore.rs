//! The semaphore whose permits have no owners: one number.

use std::future::ready;
use std::sync::{Arc, LazyLock, Weak};

use futures_util::TryFutureExt;

use super::call::Call;
use super::counter::count_command;
use super::session::{RECHECK, Session};
use crate::backend::{Attempt, Claim, Command, HoldId, Listener, Object, Released, Reply, Watch};
use crate::resp::{Script, keys};

static SCRIPT: LazyLock<Script> = script![
    "shared/requests",
    "shared/counter",
    "shared/expiry",
    "semaphore/take",
    "semaphore/undo",
    "semaphore/commands",
];

pub(super) struct Semaphore(pub Arc<Session>);

pub(super) fn channel(name: &str) -> String {
    keys::prefixed("redisson_sc:", name)
}

impl Semaphore {
    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        Call::new(&self.0, (&SCRIPT, "a semaphore"), word, name).long_lived()
    }
}

impl Object for Semaphore {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let call = self.call("take", name).argument(claim.permits);
        let attempt = call.once(claim.id).trusting_a_count().take(claim, RECHECK);
        Box::pin(attempt.inspect_ok(|attempt| match attempt {
            Attempt::Busy(_) => {}
            // One that has to be confirmed is not on the replicas, so only its record can tell whether it stands.
            Attempt::Granted(grant) if grant.confirm_at.is_some() => {}
            Attempt::Granted(_) => self.0.requests.note_taken(claim.id, claim.permits),
        }))
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let Some(attempt) = self.0.requests.get(id) else {
            return Box::pin(ready(Ok(None)));
        };
        let call = self.call("undo", name).argument(channel(name));
        call.argument(attempt.taken).once(id).release()
    }

    forget_method!();

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let call = |word| self.call(word, name).argument(channel(name));
        count_command(call, command, id)
    }
}
