//! The messages of all topics whose names match a pattern.

use std::fmt;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::subscription::Subscription;
use crate::data::codec::Codec;
use crate::data::handle::DataClient;
use crate::data::keys::Pattern;
use crate::data::pages::DataStream;
use crate::error::Result;

/// All topics whose names match a [pattern](crate::RKeys).
///
/// ```
/// use ferrisson::codec::StringCodec;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let mut messages = client.get_pattern_topic("orders.*", StringCodec).subscribe().await?;
/// client.get_topic("orders.paid", StringCodec).publish("7").await?;
/// assert_eq!(messages.recv().await.transpose()?, Some(("orders.paid".into(), "7".into())));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RPatternTopic<C> {
    client: Arc<DataClient>,
    pattern: Arc<str>,
    codec: Arc<C>,
}

impl<C: Codec + 'static> RPatternTopic<C> {
    pub(crate) fn new(client: &Arc<DataClient>, pattern: &str, codec: C) -> Self {
        Self {
            client: client.clone(),
            pattern: pattern.into(),
            codec: Arc::new(codec),
        }
    }

    /// `addListener(...)`: the stream gives each message with its topic's name. It starts, fails and ends as a
    /// [`TopicStream`](crate::TopicStream) does. Each pattern in use takes a connection.
    pub async fn subscribe(&self) -> Result<DataStream<(String, C::Value)>> {
        let (pattern, codec) = (
            Pattern::new(&self.client, &self.pattern)?,
            self.codec.clone(),
        );
        let start = Subscription::start(&pattern.handle, |store, callback| {
            store.subscribe_to_pattern(&pattern.for_keys, callback)
        });
        let mut subscription = start.await?;
        let messages = stream::poll_fn(move |context| subscription.poll_next(context));
        Ok(DataStream::new(messages.map(move |message| {
            let (channel, content) = message?;
            let name = String::from_utf8_lossy(pattern.name_of(channel.as_bytes())).into_owned();
            Ok((name, pattern.handle.decode(&*codec, content)?))
        })))
    }
}

impl<C> fmt::Debug for RPatternTopic<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RPatternTopic").field(&self.pattern).finish()
    }
}
