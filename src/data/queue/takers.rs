//! The callers of one client that want an item from one end of a queue, and the items that are on their way to them.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::end::QueueEnd;
use super::pop::{Popped, pop};
use super::put_back::PutBack;
use super::service::TakerService;
use crate::engine::PendingWork;
use crate::error::{Error, Result};

/// How many items one request pops.
const MOST_AT_ONCE: usize = 128;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Patience {
    OneTry,
    UntilAnItem,
}

pub(super) type Answer = Result<Option<Item>>;

pub(super) struct Taker {
    pub answer: oneshot::Sender<Answer>,
    pub patience: Patience,
}

pub(in crate::data) struct Takers {
    pub(super) queue: Arc<QueueEnd>,
    pub(super) state: Mutex<State>,
    pub(super) changed: Notify,
}

#[derive(Default)]
pub(super) struct State {
    /// Those for whom the queue has been found empty. They came before the untried ones.
    pub waiting: VecDeque<Taker>,
    pub untried: VecDeque<Taker>,
    /// Items that their takers have yet to collect, by their serial numbers.
    pub handed_out: HashMap<u64, Vec<u8>>,
    /// Items that their takers did not collect. A shutdown waits for them.
    pub returned: Vec<(u64, Vec<u8>, PendingWork)>,
    /// Of the pops in batches that the replicas did not confirm.
    pub put_backs: Vec<PutBack>,
    pub next_serial: u64,
    pub is_served: bool,
}

/// A taker's claim to an item, which goes back to the queue unless it is collected.
pub(super) struct Item {
    serial: u64,
    takers: Arc<Takers>,
    is_collected: bool,
}

impl Item {
    /// `None` if a shutdown has taken it back.
    pub fn collect(&mut self) -> Option<Vec<u8>> {
        self.is_collected = true;
        self.takers.state.lock().handed_out.remove(&self.serial)
    }

    pub fn give_back(&self, bytes: Vec<u8>) {
        let returned = (
            self.serial,
            bytes,
            PendingWork::new(&self.takers.queue.object.engine),
        );
        self.takers.change(|state| state.returned.push(returned));
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        if !self.is_collected
            && let Some(bytes) = self.collect()
        {
            self.give_back(bytes);
        }
    }
}

impl Takers {
    pub(super) fn new(queue: Arc<QueueEnd>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            changed: Notify::new(),
            queue,
        })
    }

    /// Pops past the other takers, in its place in a batch. The request needs no caller to see it through.
    pub(super) fn pop_at_once(self: &Arc<Self>) -> oneshot::Receiver<Answer> {
        let ((answer, answered), takers) = (oneshot::channel(), self.clone());
        let engine = &self.queue.object.engine;
        let work = PendingWork::new(engine);
        engine.background.start(async move {
            drop(answer.send(takers.pop_one().await));
            drop(work);
        });
        answered
    }

    async fn pop_one(self: &Arc<Self>) -> Answer {
        let object = &self.queue.object;
        if object.engine.is_closing() {
            return Err(Error::closed(object));
        }
        match pop(&self.queue, 1).await? {
            Popped::Items(mut items, _) => {
                let item = items.pop().map(|it| self.state.lock().claim(self, it));
                // A shutdown may have taken back the others already.
                if object.engine.is_closing() {
                    return Err(Error::closed(object));
                }
                Ok(item)
            }
            Popped::ToPutBack(put_back, error) => {
                self.change(|state| state.put_backs.push(put_back));
                Err(error)
            }
        }
    }

    pub(super) fn join(self: &Arc<Self>, patience: Patience) -> oneshot::Receiver<Answer> {
        let (answer, answered) = oneshot::channel();
        self.change(|state| state.untried.push_back(Taker { answer, patience }));
        answered
    }

    /// For a client that is closing. A taker that is not being polled would hold its item until it is too late.
    pub fn take_back_items(self: &Arc<Self>) {
        let returned =
            |(serial, bytes)| (serial, bytes, PendingWork::new(&self.queue.object.engine));
        self.change(|state| {
            state
                .returned
                .extend(state.handed_out.drain().map(returned))
        });
    }

    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let is_served = mem::replace(&mut state.is_served, true);
        drop(state);
        if is_served {
            self.changed.notify_one();
        } else {
            TakerService::start(self);
        }
    }
}

impl State {
    /// The first taker that has not gone.
    pub fn next_taker(&mut self) -> Option<Taker> {
        let waiting = std::iter::from_fn(|| self.waiting.pop_front());
        let untried = std::iter::from_fn(|| self.untried.pop_front());
        waiting.chain(untried).find(|it| !it.answer.is_closed())
    }

    /// Keeps an item until its taker collects it.
    pub fn claim(&mut self, takers: &Arc<Takers>, bytes: Vec<u8>) -> Item {
        self.next_serial += 1;
        self.handed_out.insert(self.next_serial, bytes);
        Item {
            serial: self.next_serial,
            takers: takers.clone(),
            is_collected: false,
        }
    }

    /// How many items to pop, if the queue is known to have `known`.
    pub fn demand(&self, known: usize) -> usize {
        let live = |takers: &VecDeque<Taker>, most| {
            takers
                .iter()
                .filter(|it| !it.answer.is_closed())
                .take(most)
                .count()
        };
        let (untried, known) = (live(&self.untried, MOST_AT_ONCE), known.min(MOST_AT_ONCE));
        untried.max(known.min(live(&self.waiting, known) + untried))
    }

    pub fn wait(&mut self, taker: Taker) {
        // The room that this makes pays for the next sweep.
        if self.waiting.len() == self.waiting.capacity() {
            self.waiting.retain(|it| !it.answer.is_closed());
            self.waiting.reserve(self.waiting.len());
        }
        self.waiting.push_back(taker);
    }
}
