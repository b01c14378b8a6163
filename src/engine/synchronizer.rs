//! What the handles of the semaphores, the latch and the rate limiter have in common: commands that concern no hold.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::limits;
use super::shutdown::EngineHandle;
use super::slot::{Sends, Slot, StateMachine};
use super::state::step::Via;
use crate::backend::{Command, Expiry, HoldId, Object, Reply, When, time_left};
use crate::error::{Error, Result};
use crate::expiry::{millis_since_1970, ttl_millis};
use crate::runtime::insist;

pub(crate) struct Synchronizer<M> {
    pub slot: Arc<Slot<M>>,
    pub(super) engine: EngineHandle,
}

impl<M: StateMachine> Synchronizer<M> {
    pub fn name(&self) -> &str {
        &self.slot.name
    }

    pub fn check_open(&self) -> Result<()> {
        limits::check_open(&self.slot)
    }

    pub fn invalid(&self, problem: impl fmt::Display) -> Error {
        Error::invalid(&self.slot, problem)
    }

    /// Unwraps the outcome of a wait without limit, which is never busy.
    pub fn granted<T>(&self, outcome: Option<T>) -> Result<T> {
        outcome.ok_or_else(|| Error::closed(&self.slot))
    }

    pub fn ask(&self, command: Command) -> BoxFuture<'_, Result<Vec<i64>>> {
        Box::pin(async move {
            limits::prepare_query(&self.slot).await?;
            self.send(command)?.await
        })
    }

    /// For a command whose answer is one number.
    pub async fn number(&self, command: Command) -> Result<i64> {
        Ok(self.ask(command).await?.first().copied().unwrap_or(0))
    }

    pub async fn yes_or_no(&self, command: Command) -> Result<bool> {
        Ok(self.number(command).await? == 1)
    }

    pub async fn expire(&self, ttl: Duration, when: When) -> Result<bool> {
        let millis = ttl_millis(ttl).map_err(|problem| self.invalid(problem))?;
        (self.yes_or_no(Command::Expire(Expiry::After(millis, when)))).await
    }

    pub async fn expire_at(&self, time: SystemTime) -> Result<bool> {
        let millis = millis_since_1970(time).map_err(|problem| self.invalid(problem))?;
        self.yes_or_no(Command::Expire(Expiry::At(millis))).await
    }

    pub async fn clear_expire(&self) -> Result<bool> {
        self.yes_or_no(Command::Expire(Expiry::Never)).await
    }

    pub async fn time_to_live(&self) -> Result<Option<Duration>> {
        let millis = self.number(Command::TimeToLive).await?;
        Ok((millis != -2).then(|| time_left(millis)))
    }

    /// Like [`ask`](Self::ask), but allowed during a shutdown's grace, as an unlock is. A query is tried once. A change
    /// is seen through whoever waits, under one request id. It has left when this returns.
    pub fn send(&self, command: Command) -> Result<impl Future<Output = Result<Vec<i64>>>> {
        self.send_with(command.is_query(), move |object, key, request| {
            object.command(key, command, request)
        })
    }

    /// Like [`send`](Self::send), for a request that `make` makes of the backend's object, the key and the request id.
    pub(super) fn send_with(
        &self,
        is_query: bool,
        make: impl for<'a> Fn(&'a dyn Object, &'a str, HoldId) -> Reply<'a, Vec<i64>>
        + Send
        + Sync
        + 'static,
    ) -> Result<impl Future<Output = Result<Vec<i64>>>> {
        limits::check_object(&self.slot)?;
        let (caller, outcome) = oneshot::channel();
        self.slot.count(Sends::Request);
        self.slot.start(Via::Caller, move |slot| async move {
            let (context, request) = (slot.context(), HoldId::next());
            let deadline = slot.now() + context.timing.command_patience();
            let attempt = || make(slot.object(), &slot.key, request);
            let outcome = insist(&context.background, deadline, attempt, |_| !is_query).await;
            slot.object().forget(request);
            let _ = caller.send(outcome.map_err(|failure| slot.error(&failure)));
        });
        Ok(async { (outcome.await).unwrap_or_else(|_| Err(Error::closed(&self.slot))) })
    }
}

impl<M> Clone for Synchronizer<M> {
    fn clone(&self) -> Self {
        let (slot, engine) = (self.slot.clone(), self.engine.clone());
        Self { slot, engine }
    }
}

impl<M> fmt::Debug for Synchronizer<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slot.name.fmt(f)
    }
}
