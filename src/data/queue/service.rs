//! The task that serves the takers of one end of a queue.
//!
//! It runs on the client's own runtime, so an item that has left the server never depends on a caller. It waits without
//! removing anything, and then pops only as many items as there are takers.

use std::mem;
use std::sync::Arc;

use tokio::time::Instant;

use super::pop::{Popped, pop};
use super::put_back::PutBack;
use super::takers::{Answer, Patience, Takers};
use super::ticket::Ticket;
use crate::backend::data::Awaited;
use crate::engine::PendingWork;
use crate::error::{Error, Result};

pub(super) struct TakerService {
    takers: Arc<Takers>,
    /// How many items the queue had at the last look.
    known: usize,
    failing_since: Option<Instant>,
    /// One that has failed so far. No pop may overtake it.
    put_back: Option<PutBack>,
    has_finished: bool,
}

impl TakerService {
    pub fn start(takers: &Arc<Takers>) {
        let server = Self {
            takers: takers.clone(),
            known: 0,
            failing_since: None,
            put_back: None,
            has_finished: false,
        };
        takers.queue.object.engine.background.spawn(server.run());
    }

    async fn run(mut self) {
        let takers = self.takers.clone();
        let object = &takers.queue.object;
        loop {
            // Before the look at `is_closing`, so that a shutdown either waits for the pop or prevents it.
            let work = PendingWork::new(&object.engine);
            if object.engine.is_closing() {
                self.fail(usize::MAX, &Error::closed(object));
            }
            self.hand_out_returned();
            let (demand, asked) = {
                let mut state = takers.state.lock();
                while state
                    .waiting
                    .front()
                    .is_some_and(|it| it.answer.is_closed())
                {
                    state.waiting.pop_front();
                }
                let demand = state.demand(self.known);
                self.put_back = self.put_back.take().or_else(|| state.put_backs.pop());
                if self.put_back.is_none() && !state.returned.is_empty() {
                    continue;
                } else if self.put_back.is_none() && demand == 0 && state.waiting.is_empty() {
                    state.untried.clear();
                    (state.is_served, self.has_finished) = (false, true);
                    return;
                }
                (demand, state.untried.len())
            };
            let outcome = if let Some(put_back) = &mut self.put_back {
                let outcome = Box::pin(put_back.send()).await;
                self.put_back.take_if(|it| it.is_over());
                outcome
            } else if demand > 0 {
                self.pop(demand, asked).await
            } else {
                drop(work);
                Box::pin(self.wait()).await
            };
            match outcome {
                Ok(()) => self.failing_since = None,
                Err(error) => self.on_error(&error, asked),
            }
        }
    }

    /// Gives the items that came back to other takers, and prepares to put back the rest.
    fn hand_out_returned(&mut self) {
        if self.put_back.is_some() {
            return;
        }
        let mut returned = mem::take(&mut self.takers.state.lock().returned);
        returned.sort_by_key(|it| it.0);
        let left = self
            .hand_out(returned.into_iter().map(|it| it.1).collect())
            .0;
        self.plan_put_back(left);
    }

    fn plan_put_back(&mut self, items: Vec<Vec<u8>>) {
        let ticket = || Ticket::new(&self.takers.queue);
        self.put_back = (!items.is_empty()).then(|| PutBack::new(ticket(), items));
    }

    /// Returns the items that nobody wanted, and how many untried takers are gone.
    fn hand_out(&self, items: Vec<Vec<u8>>) -> (Vec<Vec<u8>>, usize) {
        let (mut items, mut answers) = (items.into_iter(), Vec::new());
        let mut state = self.takers.state.lock();
        let untried = state.untried.len();
        while items.len() > 0
            && !self.takers.queue.object.engine.is_closing()
            && let Some(taker) = state.next_taker()
            && let Some(bytes) = items.next()
        {
            answers.push((taker, state.claim(&self.takers, bytes)));
        }
        let served = untried - state.untried.len();
        // An item that is dropped here locks the state.
        drop(state);
        answers
            .into_iter()
            .for_each(|(taker, item)| drop(taker.answer.send(Ok(Some(item)))));
        (items.collect(), served)
    }

    /// `asked` is how many untried takers there were before the request.
    async fn pop(&mut self, count: usize, asked: usize) -> Result<()> {
        let (items, known) = match pop(&self.takers.queue, count).await {
            Err(error @ Error::OutcomeUnknown { .. }) => {
                self.fail(count, &error);
                self.known = 0;
                return Ok(());
            }
            Err(error) => return Err(error),
            Ok(Popped::ToPutBack(put_back, error)) => {
                self.put_back = Some(put_back);
                return Err(error);
            }
            Ok(Popped::Items(items, known)) => (items, known),
        };
        self.known = known;
        let (left, served) = self.hand_out(items);
        self.plan_put_back(left);
        if self.known == 0 && self.put_back.is_none() {
            self.conclude_try(asked.saturating_sub(served), || Ok(None));
        }
        Ok(())
    }

    /// Answers those of the first untried takers that do not wait.
    fn conclude_try(&self, count: usize, answer: impl Fn() -> Answer) {
        let mut state = self.takers.state.lock();
        for _ in 0..count {
            match state.untried.pop_front() {
                Some(taker) if taker.patience == Patience::OneTry => {
                    drop(taker.answer.send(answer()))
                }
                Some(taker) => state.wait(taker),
                None => break,
            }
        }
    }

    /// After a wait that saw nothing it only counts the items, since a pop on a broken connection would have an unknown outcome.
    async fn wait(&mut self) -> Result<()> {
        let (object, changed) = (&self.takers.queue.object, &self.takers.changed);
        self.known = tokio::select! {
            () = changed.notified() => 0,
            has_item = object.store()?.wait(&object.key, Awaited::Item) => match has_item {
                true => 1,
                false => object.count("LLEN").await? as usize,
            },
        };
        Ok(())
    }

    fn on_error(&mut self, error: &Error, asked: usize) {
        let engine = &self.takers.queue.object.engine;
        let now = engine.background.now();
        let outage = now - *self.failing_since.get_or_insert(now);
        self.known = 0;
        if error.may_pass()
            && outage + engine.timing.response_timeout < engine.timing.outage_timeout
        {
            self.conclude_try(asked, || Err(error.clone()));
        } else {
            self.failing_since = None;
            self.fail(usize::MAX, error);
        }
    }

    fn fail(&self, count: usize, error: &Error) {
        let mut state = self.takers.state.lock();
        for taker in std::iter::from_fn(|| state.next_taker()).take(count) {
            let _ = taker.answer.send(Err(error.clone()));
        }
    }
}

impl Drop for TakerService {
    /// The client has stopped, or the runtime that it borrowed has.
    fn drop(&mut self) {
        if !self.has_finished {
            let mut present = self.takers.state.lock();
            let state = mem::take(&mut *present);
            (present.handed_out, present.next_serial) = (state.handed_out, state.next_serial);
            drop(present);
            if !state.returned.is_empty() {
                let (queue, items) = (&*self.takers.queue.object.name, state.returned.len());
                tracing::error!(
                    queue,
                    items,
                    "the client stopped before it could put items back"
                );
            }
        }
    }
}
