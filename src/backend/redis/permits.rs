//! The semaphore whose permits have ids and expire.

use std::sync::{Arc, LazyLock, Weak};

use super::call::Call;
use super::counter::count_command;
use super::semaphore::channel;
use super::session::{RECHECK, Session};
use crate::backend::{
    Abilities, Attempt, Claim, Command, Grant, HoldId, Listener, Object, PermitId, Queue, Released,
    Renewal, Reply, Watch,
};
use crate::resp::{Script, keys};

static SCRIPT: LazyLock<Script> = script![
    "shared/requests",
    "shared/counter",
    "shared/expiry",
    "permits/common",
    "permits/take",
    "permits/renew",
    "permits/release",
    "permits/commands",
];

pub(super) struct Permits(pub Arc<Session>);

impl Permits {
    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        Call::new(&self.0, (&SCRIPT, "a semaphore"), word, name)
            .key(keys::suffixed(name, "timeout"))
            .argument(channel(name))
    }
}

impl Object for Permits {
    fn abilities(&self) -> Abilities {
        Abilities {
            keeps_order: true,
            ..self.0.abilities(Queue::Local)
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.call("take", name)
            .argument(PermitId::of(claim.id, 0))
            .argument(claim.permits)
            .millis(claim.ttl)
            .trusting_a_count()
            .take(claim, RECHECK)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let call = self.call("release", name);
        call.argument(PermitId::of(id, 0)).release()
    }

    forget_method!();

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.call("renew", name)
            .argument(PermitId::of(renewal.id, 0))
            .millis(renewal.ttl)
            .renew(renewal)
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let call = |word| self.call(word, name);
        let call = match command {
            Command::Lease(permit) => return call("lease").argument(permit).command(),
            Command::SetTotal(total) => call("set_total").argument(total),
            Command::GiveBack(permit) => call("give_back").argument(permit),
            Command::SetLease(permit, ttl) => call("set_lease").argument(permit).millis(ttl),
            _ => return count_command(call, command, id),
        };
        call.once(id).command()
    }

    fn give_back_all<'a>(
        &'a self,
        name: &'a str,
        permits: Arc<[PermitId]>,
        id: HoldId,
    ) -> Reply<'a, Vec<i64>> {
        let ids = String::from_iter(permits.iter().map(PermitId::to_string));
        self.call("give_back", name)
            .argument(ids)
            .once(id)
            .command()
    }
}
