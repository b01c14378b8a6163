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

struct Taker {
    answer: oneshot::Sender<Answer>,
    patience: Patience,
}

/// What the takers' service has to do.
pub(super) enum Next {
    HandOutReturned,
    /// Its put-back if it has one, or else a pop of `demand` items, or else a wait. `asked` is how many takers are untried.
    Request {
        demand: usize,
        asked: usize,
    },
    /// The next change starts a new service.
    End,
}

pub(in crate::data) struct Takers {
    pub(super) queue: Arc<QueueEnd>,
    state: Mutex<State>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct State {
    /// Those for whom the queue has been found empty. They came before the untried ones.
    waiting: VecDeque<Taker>,
    untried: VecDeque<Taker>,
    /// Items that their takers have yet to collect, by their serial numbers.
    handed_out: HashMap<u64, Vec<u8>>,
    /// Items that their takers did not collect. A shutdown waits for them.
    returned: Vec<(u64, Vec<u8>, PendingWork)>,
    /// Of the pops in batches that the replicas did not confirm.
    put_backs: Vec<PutBack>,
    next_serial: u64,
    is_served: bool,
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
        if self.is_closing() {
            return Err(Error::closed(object));
        }
        match pop(&self.queue, 1).await? {
            Popped::Items(mut items, _) => {
                let item = items.pop().map(|it| self.state.lock().claim(self, it));
                if self.is_closing() {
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

    /// No item may reach a taker then, since [`Takers::take_back_items`] may have run already.
    fn is_closing(&self) -> bool {
        self.queue.object.engine.is_closing()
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

/// What the service asks and tells.
impl Takers {
    /// The queue is known to have `known` items. An empty `put_back` gets the next one, if there is any.
    pub(super) fn next(&self, known: usize, put_back: &mut Option<PutBack>) -> Next {
        let mut state = self.state.lock();
        while (state.waiting.front()).is_some_and(|it| it.answer.is_closed()) {
            state.waiting.pop_front();
        }
        let (demand, asked) = (state.demand(known), state.untried.len());
        *put_back = put_back.take().or_else(|| state.put_backs.pop());
        if put_back.is_none() && !state.returned.is_empty() {
            Next::HandOutReturned
        } else if put_back.is_none() && demand == 0 && state.waiting.is_empty() {
            state.untried.clear();
            state.is_served = false;
            Next::End
        } else {
            Next::Request { demand, asked }
        }
    }

    /// The items that came back, in the order in which they were taken. A shutdown no longer waits for them.
    pub(super) fn take_returned(&self) -> Vec<Vec<u8>> {
        let mut returned = mem::take(&mut self.state.lock().returned);
        returned.sort_by_key(|it| it.0);
        returned.into_iter().map(|it| it.1).collect()
    }

    /// Returns the items that nobody wanted, and how many untried takers are gone.
    pub(super) fn hand_out(self: &Arc<Self>, items: Vec<Vec<u8>>) -> (Vec<Vec<u8>>, usize) {
        let (mut items, mut answers) = (items.into_iter(), Vec::new());
        let mut state = self.state.lock();
        let untried = state.untried.len();
        while items.len() > 0
            && !self.is_closing()
            && let Some(taker) = state.next_taker()
            && let Some(bytes) = items.next()
        {
            answers.push((taker, state.claim(self, bytes)));
        }
        let served = untried - state.untried.len();
        // An item that is dropped here locks the state.
        drop(state);
        for (taker, item) in answers {
            drop(taker.answer.send(Ok(Some(item))));
        }
        (items.collect(), served)
    }

    /// Answers those of the first untried takers that do not wait.
    pub(super) fn conclude_try(&self, count: usize, answer: impl Fn() -> Answer) {
        let mut state = self.state.lock();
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

    pub(super) fn fail(&self, count: usize, error: &Error) {
        let mut state = self.state.lock();
        for taker in std::iter::from_fn(|| state.next_taker()).take(count) {
            let _ = taker.answer.send(Err(error.clone()));
        }
    }

    /// For a service that was stopped. Forgets all but the items that takers can still collect, and returns how many had come back.
    pub(super) fn abandon(&self) -> usize {
        let mut present = self.state.lock();
        let state = mem::take(&mut *present);
        (present.handed_out, present.next_serial) = (state.handed_out, state.next_serial);
        drop(present);
        state.returned.len()
    }
}

impl State {
    /// The first taker that has not gone.
    fn next_taker(&mut self) -> Option<Taker> {
        let waiting = std::iter::from_fn(|| self.waiting.pop_front());
        let untried = std::iter::from_fn(|| self.untried.pop_front());
        waiting.chain(untried).find(|it| !it.answer.is_closed())
    }

    /// Keeps an item until its taker collects it.
    fn claim(&mut self, takers: &Arc<Takers>, bytes: Vec<u8>) -> Item {
        self.next_serial += 1;
        self.handed_out.insert(self.next_serial, bytes);
        Item {
            serial: self.next_serial,
            takers: takers.clone(),
            is_collected: false,
        }
    }

    /// How many items to pop, if the queue is known to have `known`.
    fn demand(&self, known: usize) -> usize {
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

    fn wait(&mut self, taker: Taker) {
        // The room that this makes pays for the next sweep.
        if self.waiting.len() == self.waiting.capacity() {
            self.waiting.retain(|it| !it.answer.is_closed());
            self.waiting.reserve(self.waiting.len());
        }
        self.waiting.push_back(taker);
    }
}
