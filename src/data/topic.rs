//! Messages to whoever listens.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use futures_util::future::{BoxFuture, Fuse};
use futures_util::task::AtomicWaker;
use futures_util::{FutureExt, Stream};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::codec::Codec;
use super::handle::Handle;
use super::replies::number;
use crate::backend::Watch;
use crate::backend::data::command;
use crate::engine::EngineHandle;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::listeners::Signal;

/// How many messages a stream keeps that have not been read.
const BACKLOG: usize = 16_384;
/// A stream takes no message while this much is unread. So one of any size can still arrive.
const BACKLOG_BYTES: usize = 64 << 20;

/// A channel of messages, which reach those who listen at that moment. Nothing is stored.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let news = client.get_topic("news", ferrisson::codec::StringCodec);
/// let mut messages = news.subscribe().await?;
/// news.publish("hello").await?;
/// assert_eq!(messages.recv().await.transpose()?.as_deref(), Some("hello"));
/// # Ok(()) }
/// ```
///
/// It fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone, Debug)]
pub struct RTopic<C> {
    handle: Handle,
    codec: Arc<C>,
}

impl<C: Codec> RTopic<C> {
    pub(crate) fn new(engine: &EngineHandle, name: &str, codec: C) -> Self {
        Self {
            handle: Handle::new(engine, "topic", None, name),
            codec: Arc::new(codec),
        }
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.handle.name
    }

    /// `publish(message)`: returns how many clients got it, however many streams each has. In a cluster, only
    /// those of the node that serves the topic's slot are counted.
    pub async fn publish(&self, message: &C::Borrowed) -> Result<u64> {
        let publish = command("PUBLISH", [self.handle.encode(&*self.codec, message)?]);
        self.handle.change(&[publish], number).await
    }

    /// `addListener(...)`: the stream has every message that is published after this returns.
    ///
    /// It fails with [`Unavailable`](Error::Unavailable) if the server is away or busy for a whole response
    /// timeout, and with [`Config`](Error::Config) if the server refuses the subscription.
    pub async fn subscribe(&self) -> Result<TopicStream<C>> {
        let (handle, inbox) = (self.handle.clone(), Arc::<Inbox>::default());
        // The driver delivers these apart from ordinary messages.
        if handle.key.starts_with("__keyspace@") || handle.key.starts_with("__keyevent@") {
            let problem = "keyspace notifications cannot be subscribed to";
            return Err(Error::unsupported(handle, problem));
        }
        let callback = inbox.clone();
        let watch =
            (handle.store()?).subscribe(&handle.key, Arc::new(move |signal| callback.hear(signal)));
        let limit = handle.engine.timing.response_timeout;
        let confirmed = timeout(limit, poll_fn(|context| inbox.poll_start(context))).await;
        let overdue = |_| {
            let refusal = inbox.mail.lock().refusal.take();
            Err(refusal.unwrap_or_else(|| Failure::timed_out(limit)))
        };
        (confirmed.unwrap_or_else(overdue)).map_err(|failure| failure.to_error(&handle))?;
        let background = handle.engine.background.clone();
        Ok(TopicStream {
            stopped: async move { background.stopped().await }.boxed().fuse(),
            _watch: watch,
            codec: self.codec.clone(),
            inbox,
            handle,
        })
    }
}

/// The messages of an [`RTopic`], in order. Dropping it unsubscribes, and it ends when the client shuts down.
///
/// It goes on after an error. [`Unavailable`](Error::Unavailable) stands where messages may be missing, because
/// the connection broke, the topic's slot moved to another node, or 16,384 messages or 64 MiB were unread.
/// [`Decode`](Error::Decode) stands for one message.
#[must_use = "it hears nothing once it is dropped"]
pub struct TopicStream<C> {
    inbox: Arc<Inbox>,
    codec: Arc<C>,
    stopped: Fuse<BoxFuture<'static, ()>>,
    _watch: Watch,
    handle: Handle,
}

impl<C: Codec> TopicStream<C> {
    /// The next item, for callers that do without the `Stream` trait. It is cancel safe.
    pub async fn recv(&mut self) -> Option<Result<C::Value>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }
}

impl<C: Codec> Stream for TopicStream<C> {
    type Item = Result<C::Value>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.inbox.waker.register(context.waker());
        let _ = self.stopped.poll_unpin(context);
        let (handle, next) = (&self.handle, self.inbox.mail.lock().pop());
        match next {
            Some(Ok(message)) => Poll::Ready(Some(handle.decode(&*self.codec, message))),
            Some(Err(failure)) => {
                let subject = format_args!("{handle} may have missed messages");
                Poll::Ready(Some(Err(failure.to_error(subject))))
            }
            None if handle.engine.has_stopped() => Poll::Ready(None),
            None => Poll::Pending,
        }
    }
}

impl<C> fmt::Debug for TopicStream<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TopicStream").field(&self.handle).finish()
    }
}

#[derive(Default)]
struct Inbox {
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
    queue: VecDeque<Result<Vec<u8>, Failure>>,
    /// The size of the messages in the queue.
    bytes: usize,
}

impl Inbox {
    fn hear(&self, signal: Signal<'_>) {
        let mut mail = self.mail.lock();
        match signal {
            Signal::Confirmed => {
                mail.end_gap();
                mail.started = true;
            }
            Signal::Gap(failure) if !mail.started => mail.refusal = Some(failure.clone()),
            Signal::Gap(failure) => mail.begin_gap(failure),
            Signal::Message(message) => {
                mail.end_gap();
                mail.push(message);
            }
        }
        drop(mail);
        self.waker.wake();
    }

    fn poll_start(&self, context: &Context<'_>) -> Poll<Result<(), Failure>> {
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
    fn push(&mut self, message: &[u8]) {
        if self.queue.len() >= BACKLOG || self.bytes >= BACKLOG_BYTES {
            self.note_loss(|| Failure::transient("its reader fell behind"));
        } else {
            self.bytes += message.len();
            self.queue.push_back(Ok(message.into()));
        }
    }

    fn pop(&mut self) -> Option<Result<Vec<u8>, Failure>> {
        let item = self.queue.pop_front()?;
        self.bytes -= item.as_ref().map_or(0, Vec::len);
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
