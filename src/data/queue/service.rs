//! The task that serves the takers of one end of a queue.
//!
//! It runs on the client's own runtime, so an item that has left the server never depends on a caller. It waits without
//! removing anything, and then pops only as many items as there are takers.

use std::sync::Arc;

use tokio::time::Instant;

use super::pop::{Popped, pop};
use super::put_back::PutBack;
use super::takers::{Next, Takers};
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
                self.takers.fail(usize::MAX, &Error::closed(object));
            }
            self.hand_out_returned();
            let (demand, asked) = match takers.next(self.known, &mut self.put_back) {
                Next::Request { demand, asked } => (demand, asked),
                Next::HandOutReturned => continue,
                Next::End => {
                    self.has_finished = true;
                    return;
                }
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
        let (left, _) = self.takers.hand_out(self.takers.take_returned());
        self.plan_put_back(left);
    }

    fn plan_put_back(&mut self, items: Vec<Vec<u8>>) {
        let ticket = || Ticket::new(&self.takers.queue);
        self.put_back = (!items.is_empty()).then(|| PutBack::new(ticket(), items));
    }

    /// `asked` is how many untried takers there were before the request.
    async fn pop(&mut self, count: usize, asked: usize) -> Result<()> {
        let (items, known) = match pop(&self.takers.queue, count).await {
            Err(error @ Error::OutcomeUnknown { .. }) => {
                self.takers.fail(count, &error);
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
        let (left, served) = self.takers.hand_out(items);
        self.plan_put_back(left);
        if self.known == 0 && self.put_back.is_none() {
            self.takers
                .conclude_try(asked.saturating_sub(served), || Ok(None));
        }
        Ok(())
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
            self.takers.conclude_try(asked, || Err(error.clone()));
        } else {
            self.failing_since = None;
            self.takers.fail(usize::MAX, error);
        }
    }
}

impl Drop for TakerService {
    /// The client has stopped, or the runtime that it borrowed has.
    fn drop(&mut self) {
        if !self.has_finished {
            let (queue, items) = (&*self.takers.queue.object.name, self.takers.abandon());
            if items > 0 {
                tracing::error!(
                    queue,
                    items,
                    "the client stopped before it could put items back"
                );
            }
        }
    }
}
