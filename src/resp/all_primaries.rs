//! Questions that every primary has to answer.

use std::sync::Arc;

use fred::types::{Resp3Frame, Value};
use futures_util::future::try_join_all;

use super::frames::{bytes, items, number, text};
use super::pipeline::Pipeline;
use super::{Redis, errors};
use crate::config::{Address, PubSub};
use crate::failure::Failure;
use crate::glob;

/// How far a scan of all keys has come.
#[derive(Clone, Default)]
pub(crate) struct ScanPosition {
    finished: Vec<Address>,
    /// A cursor means nothing to another server, so after a failover the new primary is scanned from its start.
    current: Option<(Address, String)>,
}

impl Redis {
    /// The keys that hold a hash, begin with `prefix` and are text. One may come twice. Redis 5 cannot scan by type, so there
    /// they come among keys of other types.
    pub async fn hashes(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let pattern = format!("{}*", glob::escape(prefix));
        let (mut keys, mut next) = (Vec::new(), Some(ScanPosition::default()));
        let mut filters = vec!["MATCH", &pattern, "TYPE", "hash"];
        while let Some(position) = next.clone() {
            let page;
            (page, next) = match self.scan(&filters, position).await {
                Err(failure)
                    if filters.len() > 2 && failure.to_string().contains("syntax error") =>
                {
                    filters.truncate(2);
                    continue;
                }
                outcome => outcome?,
            };
            keys.extend(
                page.into_iter()
                    .filter_map(|key| String::from_utf8(key).ok()),
            );
        }
        Ok(keys)
    }

    /// Looks at about a thousand keys of one primary. Returns those that pass the `filters` of `SCAN`, and where to go on.
    pub async fn scan(
        &self,
        filters: &[&str],
        ScanPosition {
            mut finished,
            current,
        }: ScanPosition,
    ) -> Result<(Vec<Vec<u8>>, Option<ScanPosition>), Failure> {
        let mut left = self.router.all_pipelines()?;
        left.retain(|it| !finished.contains(&it.primary.address));
        let resumed = current.and_then(|(address, cursor)| {
            Some((
                left.iter().find(|it| it.primary.address == address)?,
                cursor,
            ))
        });
        let Some((pipeline, cursor)) = resumed.or(left.first().map(|it| (it, "0".into()))) else {
            return Ok((Vec::new(), None));
        };
        let words = [&[&cursor, "COUNT", "1000"], filters].concat();
        let reply = self.query(pipeline, "SCAN", &words).await?;
        let [cursor, page] = items(&reply) else {
            return Err(errors::unreadable_reply());
        };
        let address = pipeline.primary.address.clone();
        let current = match text(cursor).ok_or_else(errors::unreadable_reply)? {
            "0" => {
                finished.push(address);
                None
            }
            cursor => Some((address, cursor.to_owned())),
        };
        let keys = items(page).iter().filter_map(bytes).map(Vec::from);
        Ok((keys.collect(), Some(ScanPosition { finished, current })))
    }

    /// How many connections listen to a channel. One that listens in both ways counts once.
    pub async fn listeners(&self, channel: &str) -> Result<usize, Failure> {
        let plain = self.subscribers("NUMSUB", channel).await?;
        if !self.is_cluster() && self.router.dialer.channels() == PubSub::Plain {
            return Ok(plain);
        }
        // A server that refuses the question has no sharded channels.
        match self.subscribers("SHARDNUMSUB", channel).await {
            Err(failure) if failure.maybe_applied || errors::is_passing(&failure.to_string()) => {
                Err(failure)
            }
            sharded => Ok(plain.max(sharded.unwrap_or(0))),
        }
    }

    /// Each node knows only its own subscribers.
    async fn subscribers(&self, question: &str, channel: &str) -> Result<usize, Failure> {
        let (pipelines, words) = (self.router.all_pipelines()?, [question, channel]);
        let questions: Vec<_> = (pipelines.iter())
            .map(|pipeline| self.query(pipeline, "PUBSUB", &words))
            .collect();
        let count = |reply: &Resp3Frame| usize::try_from(number(items(reply).get(1)?)?).ok();
        let counts: Option<Vec<usize>> = try_join_all(questions).await?.iter().map(count).collect();
        let counts = counts.ok_or_else(errors::unreadable_reply)?;
        Ok(counts.into_iter().fold(0, usize::saturating_add))
    }

    async fn query(
        &self,
        pipeline: &Arc<Pipeline>,
        command: &'static str,
        words: &[&str],
    ) -> Result<Resp3Frame, Failure> {
        let arguments: Vec<Value> = words.iter().copied().map(Value::from).collect();
        self.ask_on(pipeline, async |connection| {
            connection.query(command, arguments).await
        })
        .await
    }
}
