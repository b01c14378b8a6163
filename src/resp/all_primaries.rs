//! Questions that every primary has to answer.

use std::sync::Arc;

use fred::types::{Resp3Frame, Value};
use futures_util::future::try_join_all;

use super::frames::{items, number, text};
use super::pipeline::Pipeline;
use super::{Redis, errors};
use crate::config::PubSub;
use crate::failure::Failure;

impl Redis {
    /// The keys that hold a hash, begin with `prefix` and are text. One may come twice.
    pub async fn hashes(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let escaped = prefix.chars().flat_map(|character| ['\\', character]);
        let pattern: String = escaped.chain(['*']).collect();
        let pipelines = self.router.all_pipelines()?;
        let scans: Vec<_> = pipelines
            .iter()
            .map(|pipeline| self.scan(pipeline, &pattern))
            .collect();
        Ok(try_join_all(scans).await?.concat())
    }

    async fn scan(&self, pipeline: &Arc<Pipeline>, pattern: &str) -> Result<Vec<String>, Failure> {
        let (mut keys, mut cursor) = (Vec::new(), "0".to_owned());
        loop {
            let words = [&cursor, "MATCH", pattern, "COUNT", "1000", "TYPE", "hash"];
            let reply = self.query(pipeline, "SCAN", &words).await?;
            let [next, page] = items(&reply) else {
                return Err(errors::unreadable_reply());
            };
            keys.extend(items(page).iter().filter_map(text).map(str::to_owned));
            cursor = text(next).ok_or_else(errors::unreadable_reply)?.to_owned();
            if cursor == "0" {
                return Ok(keys);
            }
        }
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
