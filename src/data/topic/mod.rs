//! Messages to whoever listens.

mod inbox;
mod pattern;
mod subscription;

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
pub use pattern::RPatternTopic;
use subscription::Subscription;

use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::replies::number;
use crate::backend::data::command;
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("topic");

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
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        Self {
            handle: Handle::new(client, &KIND, name),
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
    /// It fails with [`Unavailable`](crate::Error::Unavailable) if the server is away or busy for a whole response
    /// timeout, and with [`Config`](crate::Error::Config) if the server refuses the subscription.
    pub async fn subscribe(&self) -> Result<TopicStream<C>> {
        let subscription = Subscription::start(&self.handle, |store, callback| {
            store.subscribe(&self.handle.key, callback)
        });
        let (subscription, codec) = (subscription.await?, self.codec.clone());
        Ok(TopicStream {
            subscription,
            codec,
        })
    }
}

/// The messages of an [`RTopic`], in order. Dropping it unsubscribes, and it ends when the client shuts down.
///
/// It goes on after an error. [`Unavailable`](crate::Error::Unavailable) stands where messages may be missing, because
/// the connection broke, the topic's slot moved to another node, or 16,384 messages or 64 MiB were unread.
/// [`Decode`](crate::Error::Decode) stands for one message.
#[must_use = "it hears nothing once it is dropped"]
pub struct TopicStream<C> {
    subscription: Subscription,
    codec: Arc<C>,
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
        let next = self.subscription.poll_next(context);
        next.map(|it| it.map(|message| self.subscription.handle.decode(&*self.codec, message?.1)))
    }
}

impl<C> fmt::Debug for TopicStream<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TopicStream")
            .field(&self.subscription.handle)
            .finish()
    }
}
