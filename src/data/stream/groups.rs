//! The consumer groups of a stream.

use std::time::Duration;

use super::message::{messages, messages_read, pending_entries};
use super::{Messages, PendingEntry, RStream, StreamMessageId, with_ids};
use crate::data::codec::Codec;
use crate::data::object::Repeat;
use crate::data::pages::PAGE;
use crate::error::{Error, Result};

/// # Consumer groups
impl<K: Codec, V: Codec> RStream<K, V> {
    /// `createGroup(...)`: the group gets the messages that are added from now on. False if it exists. It also creates the stream.
    pub async fn create_group(&self, group: &str) -> Result<bool> {
        self.create(group, "$".into()).await
    }

    /// Like [`create_group`](Self::create_group), for the messages after an id. With [`StreamMessageId::MIN`] that is all.
    pub async fn create_group_after(&self, group: &str, after: StreamMessageId) -> Result<bool> {
        self.create(group, after.to_string()).await
    }

    /// `removeGroup(group)`: false if there was none.
    pub async fn remove_group(&self, group: &str) -> Result<bool> {
        Ok(self.is_exists().await?
            && self
                .change_count("XGROUP", words!["DESTROY", self.handle.key, group])
                .await?
                == 1)
    }

    /// `removeConsumer(group, consumer)`: returns how many messages it had pending, which the group forgets.
    pub async fn remove_consumer(&self, group: &str, consumer: &str) -> Result<u64> {
        self.change_count(
            "XGROUP",
            words!["DELCONSUMER", self.handle.key, group, consumer],
        )
        .await
    }

    /// `readGroup(group, consumer, neverDelivered().count(count))`: messages that no consumer of the group has had.
    pub async fn read_group(
        &self,
        group: &str,
        consumer: &str,
        count: u32,
    ) -> Result<Messages<K, V>> {
        self.read_group_for(group, consumer, count, Duration::ZERO)
            .await
    }

    /// Like [`read_group`](Self::read_group), but it waits for a message. It gives none if there is none for all of `wait`.
    pub async fn read_group_for(
        &self,
        group: &str,
        consumer: &str,
        count: u32,
        wait: Duration,
    ) -> Result<Messages<K, V>> {
        let words = self.group_words(group, consumer, count, ">")?;
        self.read_until(("XREADGROUP", Repeat::IfNotApplied), &words, None, wait)
            .await
    }

    /// `readGroup(group, consumer, greaterThan(after).count(count))`: messages that this consumer has had and not acknowledged.
    pub async fn read_pending(
        &self,
        group: &str,
        consumer: &str,
        after: StreamMessageId,
        count: u32,
    ) -> Result<Messages<K, V>> {
        // Redis takes the highest id for "never delivered".
        if after == StreamMessageId::MAX {
            return Ok(Vec::new());
        }
        let words = self.group_words(group, consumer, count, &after.to_string())?;
        Ok(self.decode(
            self.handle
                .send(Repeat::Always, "XREADGROUP", &words, messages_read)
                .await?,
        ))
    }

    /// `ack(group, ids...)`: returns how many were pending.
    pub async fn ack(
        &self,
        group: &str,
        ids: impl IntoIterator<Item = StreamMessageId>,
    ) -> Result<u64> {
        match with_ids(words![self.handle.key, group], ids) {
            Some(words) => self.change_count("XACK", words).await,
            None => Ok(0),
        }
    }

    /// `listPending(group, first, last, count)`: both ids are included.
    pub async fn list_pending(
        &self,
        group: &str,
        first: StreamMessageId,
        last: StreamMessageId,
        count: u32,
    ) -> Result<Vec<PendingEntry>> {
        let words = words![self.handle.key, group, first, last, self.checked(count)?];
        self.handle
            .send(Repeat::Always, "XPENDING", &words, pending_entries)
            .await
    }

    /// `claim(group, consumer, idleTime, ids...)`: gives this consumer those of the messages that have been pending for `idle`.
    pub async fn claim(
        &self,
        group: &str,
        consumer: &str,
        idle: Duration,
        ids: impl IntoIterator<Item = StreamMessageId>,
    ) -> Result<Messages<K, V>> {
        let idle = self.handle.millis("an idle time", idle, Duration::ZERO)?;
        match with_ids(words![self.handle.key, group, consumer, idle], ids) {
            Some(words) => Ok(self.decode(
                self.handle
                    .send(Repeat::IfNotApplied, "XCLAIM", &words, messages)
                    .await?,
            )),
            None => Ok(Vec::new()),
        }
    }

    /// `autoClaim(...)`: [claims](Self::claim) the first `count` messages that have been pending for `idle`.
    pub async fn auto_claim(
        &self,
        group: &str,
        consumer: &str,
        idle: Duration,
        count: u32,
    ) -> Result<Messages<K, V>> {
        // Redis has XAUTOCLAIM only from version 6.2.
        let (count, mut ids) = (self.checked(count)? as usize, Vec::new());
        let mut next = Some(StreamMessageId::MIN);
        while let Some(first) = next.filter(|_| ids.len() < count) {
            let page = self
                .list_pending(group, first, StreamMessageId::MAX, PAGE as u32)
                .await?;
            next = page.get(PAGE - 1).and_then(|last| last.id.next());
            ids.extend(
                page.iter()
                    .filter(|it| it.idle_time >= idle)
                    .map(|it| it.id),
            );
        }
        ids.truncate(count);
        self.claim(group, consumer, idle, ids).await
    }

    async fn create(&self, group: &str, after: String) -> Result<bool> {
        let words = words!["CREATE", self.handle.key, group, after, "MKSTREAM"];
        match self
            .handle
            .send(Repeat::IfNotApplied, "XGROUP", &words, Some)
            .await
        {
            Err(Error::InvalidArgument { message }) if message.contains(": BUSYGROUP ") => {
                Ok(false)
            }
            outcome => outcome.map(|_| true),
        }
    }

    fn group_words(
        &self,
        group: &str,
        consumer: &str,
        count: u32,
        after: &str,
    ) -> Result<Vec<Vec<u8>>> {
        Ok(words![
            "GROUP",
            group,
            consumer,
            "COUNT",
            self.checked(count)?,
            "STREAMS",
            self.handle.key,
            after
        ])
    }
}
