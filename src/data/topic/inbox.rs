//! The messages of one subscription that have not been read.

use std::collections::VecDeque;
use std::mem;
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use crate::failure::Failure;
use crate::listeners::Signal;

/// How many messages a stream keeps that have not been read.
const BACKLOG: usize = 16_384;
/// A stream takes no message while this much is unread. So one of any size can still arrive.
const BACKLOG_BYTES: usize = 64 << 20;

/// Its channel and its content.
pub(super) type Message = (String, Vec<u8>);

#[derive(Default)]
pub(super) struct Inbox {
    mail: Mutex<Mail>,
    waker: AtomicWaker,
}

#[derive(Default)]
struct Mail {
    started: bool,
    /// Why the subscription has not started.
    refusal: Option<Failure>,
    /// Whether the subscription is interrupted. The error that says so has been queued.
    in_gap: bool,
    queue: VecDeque<Result<Message, Failure>>,
    /// The size of the messages in the queue.
    bytes: usize,
}

impl Inbox {
    pub fn hear(&self, signal: Signal<'_>) {
        let mut mail = self.mail.lock();
        match signal {
            Signal::Confirmed => {
                mail.end_gap();
                mail.started = true;
            }
            Signal::Gap(failure) if !mail.started => mail.refusal = Some(failure.clone()),
            Signal::Gap(failure) => mail.begin_gap(failure),
            Signal::Message(channel, content) => {
                mail.end_gap();
                mail.push(channel, content);
            }
        }
        drop(mail);
        self.waker.wake();
    }

    /// Why the subscription has not started.
    pub fn take_refusal(&self) -> Option<Failure> {
        self.mail.lock().refusal.take()
    }

    /// The context is woken by the next message.
    pub fn pop(&self, context: &Context<'_>) -> Option<Result<Message, Failure>> {
        self.waker.register(context.waker());
        self.mail.lock().pop()
    }

    pub fn poll_start(&self, context: &Context<'_>) -> Poll<Result<(), Failure>> {
        self.waker.register(context.waker());
        let mail = self.mail.lock();
        match &mail.refusal {
            _ if mail.started => Poll::Ready(Ok(())),
            Some(failure) if !failure.is_transient() => Poll::Ready(Err(failure.clone())),
            _ => Poll::Pending,
        }
    }
}

impl Mail {
    fn push(&mut self, channel: &str, content: &[u8]) {
        if self.queue.len() >= BACKLOG || self.bytes >= BACKLOG_BYTES {
            self.note_loss(|| Failure::transient("its reader fell behind"));
        } else {
            self.bytes += channel.len() + content.len();
            self.queue.push_back(Ok((channel.into(), content.into())));
        }
    }

    fn pop(&mut self) -> Option<Result<Message, Failure>> {
        let item = self.queue.pop_front()?;
        self.bytes -= item.as_ref().map_or(0, |it| it.0.len() + it.1.len());
        Some(item)
    }

    fn begin_gap(&mut self, cause: &Failure) {
        if !mem::replace(&mut self.in_gap, true) {
            self.note_loss(|| cause.clone());
        }
    }

    /// A reader that has already seen the gap's first error needs another, for what it has missed since.
    fn end_gap(&mut self) {
        if mem::take(&mut self.in_gap) {
            self.note_loss(|| Failure::transient("it was not subscribed until now"));
        }
    }

    fn note_loss(&mut self, cause: impl FnOnce() -> Failure) {
        if !self.queue.back().is_some_and(Result::is_err) {
            self.queue.push_back(Err(cause()));
        }
    }
}
