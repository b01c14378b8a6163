//! Messages to whoever listens.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, Fuse};
use futures_util::task::AtomicWaker;
use futures_util::{FutureExt, Stream};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::codec::Codec;
use super::handle::Handle;
use crate::backend::Watch;
use crate::backend::data::Shape;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::listeners::Signal;
use crate::lock::Anchor;

/// How many messages a stream keeps that have not been read.
const BACKLOG: usize = 16_384;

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
    pub(crate) fn new(anchor: &Anchor, name: &str, codec: C) -> Self {
        Self {
            handle: Handle::new(anchor, "topic", Shape::Value, name),
            codec: Arc::new(codec),
        }
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.handle.name
    }

    /// `publish(message)`: returns how many clients got it. In a cluster, only those of one node are counted.
    pub async fn publish(&self, message: &C::Borrowed) -> Result<u64> {
        let (handle, message) = (&self.handle, self.handle.encode(&*self.codec, message)?);
        (handle.request(false, |store| store.publish(&handle.key, &message))).await
    }

    /// `addListener(...)`: the stream has every message that is published after this returns.
    pub async fn subscribe(&self) -> Result<TopicStream<C>> {
        let (handle, inbox) = (self.handle.clone(), Arc::<Inbox>::default());
        // The driver keeps these from us.
        if handle.key.starts_with("__keyspace@") || handle.key.starts_with("__keyevent@") {
            let problem = "keyspace notifications cannot be subscribed to";
            return Err(Error::unsupported(handle, problem));
        }
        let ear = inbox.clone();
        let watch =
            (handle.store()?).subscribe(&handle.key, Arc::new(move |signal| ear.hear(signal)));
        let limit = handle.anchor.timing.response_timeout;
        let confirmed = timeout(limit, poll_fn(|context| inbox.poll_start(context))).await;
        let overdue = |_| {
            Err(inbox
                .mail
                .lock()
                .refusal
                .take()
                .unwrap_or_else(|| Failure::timed_out(limit)))
        };
        (confirmed.unwrap_or_else(overdue)).map_err(|failure| failure.to_error(&handle))?;
        let home = handle.anchor.home.clone();
        Ok(TopicStream {
            stopped: async move { home.stopped().await }.boxed().fuse(),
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
/// the connection broke or 16,384 were unread. [`Decode`](Error::Decode) stands for one message.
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
        let (handle, next) = (&self.handle, self.inbox.mail.lock().queue.pop_front());
        match next {
            Some(Ok(message)) => Poll::Ready(Some(handle.decode(&*self.codec, message))),
            Some(Err(failure)) => {
                let subject = format_args!("{handle} may have missed messages");
                Poll::Ready(Some(Err(failure.to_error(subject))))
            }
            None if handle.anchor.has_stopped() => Poll::Ready(None),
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
    /// Why it has not.
    refusal: Option<Failure>,
    /// Whether the present gap is in the queue, or has been.
    in_gap: bool,
    queue: VecDeque<Result<Vec<u8>, Failure>>,
}

impl Inbox {
    fn hear(&self, signal: Signal<'_>) {
        let mut mail = self.mail.lock();
        match signal {
            Signal::Confirmed => {
                // A reader that caught up when the gap began has missed more since.
                if std::mem::take(&mut mail.in_gap) {
                    mail.note_gap(Failure::transient("it was not subscribed until now"));
                }
                (mail.started, mail.in_gap) = (true, false);
            }
            Signal::Gap(failure) if !mail.started => mail.refusal = Some(failure.clone()),
            Signal::Gap(failure) => mail.note_gap(failure.clone()),
            Signal::Message(_) if mail.queue.len() >= BACKLOG => {
                mail.note_gap(Failure::transient("its reader fell behind"));
            }
            Signal::Message(message) => {
                mail.in_gap = false;
                mail.queue.push_back(Ok(message.into()));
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
    fn note_gap(&mut self, failure: Failure) {
        let is_noted = std::mem::replace(&mut self.in_gap, true);
        if !is_noted && !self.queue.back().is_some_and(Result::is_err) {
            self.queue.push_back(Err(failure));
        }
    }
}
