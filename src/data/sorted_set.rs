//! A set whose values are sorted by a score.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use futures_util::TryStreamExt;

use super::arguments::Argument;
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::members::{Collection, MemberHandle};
use super::object::{ObjectKind, Repeat};
use super::pages::{DataStream, Indexed, PAGE, scan};
use super::replies::{contents, is_one, number, optional_number, pairs};
use crate::backend::data::{Condition, DataCommand, command, decimal};
use crate::error::{Error, Result};

static KIND: ObjectKind = ObjectKind::with_one_key("sorted set");

const ASCENDING: Indexed = Indexed {
    length: "ZCARD",
    range: "ZRANGE",
    with_scores: true,
};
const DESCENDING: Indexed = Indexed {
    range: "ZREVRANGE",
    ..ASCENDING
};

/// A set in which each value has a score. Ranks count from 0 at the lowest score, or from the end if they are negative.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let sales = client.get_scored_sorted_set("sales", ferrisson::codec::StringCodec);
/// sales.add(3.0, "tea").await?;
/// sales.add_score("rice", 5.0).await?;
/// assert_eq!(sales.value_range_reversed(0, 9).await?, ["rice", "tea"]);
/// # Ok(()) }
/// ```
///
/// Over 1,000 values are read and written in steps. A change between two steps shifts the ranks. It fails as
/// [`RMap`](crate::RMap#errors) does.
#[derive(Clone, Debug)]
pub struct RScoredSortedSet<C> {
    handle: MemberHandle<C>,
}

impl<C: Codec> RScoredSortedSet<C> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        let handle = MemberHandle::new(
            Handle::new(client, &KIND, name),
            codec,
            Collection::SortedSet,
        );
        Self { handle }
    }

    key_methods!();

    /// `add(score, value)`: true if it is new. Otherwise its score is replaced.
    pub async fn add(&self, score: f64, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .change(&[self.with_score("ZADD", score, value)?], is_one)
            .await
    }

    /// `tryAdd(score, value)`: false, and no change, if it is there.
    pub async fn try_add(&self, score: f64, value: &C::Borrowed) -> Result<bool> {
        let is_absent = self.on_member("ZSCORE", value)?.check(Condition::Absent);
        self.handle
            .change(&[is_absent, self.with_score("ZADD", score, value)?], is_one)
            .await
    }

    /// `addAll(entries)`: takes values with their scores, and returns how many are new.
    pub async fn add_all(
        &self,
        entries: impl IntoIterator<Item = (impl Argument<C::Borrowed>, f64)>,
    ) -> Result<u64> {
        self.handle.store()?;
        let mut arguments = Vec::new();
        for (value, score) in entries {
            arguments.extend(self.with_score("ZADD", score, value.value())?.arguments);
        }
        self.handle.change_all("ZADD", arguments, 2).await
    }

    /// `addScore(value, amount)`: returns the new score. A missing value starts at zero.
    pub async fn add_score(&self, value: &C::Borrowed, amount: f64) -> Result<f64> {
        self.handle
            .change(&[self.with_score("ZINCRBY", amount, value)?], number)
            .await
    }

    /// `getScore(value)`.
    pub async fn get_score(&self, value: &C::Borrowed) -> Result<Option<f64>> {
        self.handle
            .read(&[self.on_member("ZSCORE", value)?], optional_number)
            .await
    }

    /// `contains(value)`.
    pub async fn contains(&self, value: &C::Borrowed) -> Result<bool> {
        Ok(self.get_score(value).await?.is_some())
    }

    /// `rank(value)`.
    pub async fn rank(&self, value: &C::Borrowed) -> Result<Option<u64>> {
        self.handle
            .read(&[self.on_member("ZRANK", value)?], optional_number)
            .await
    }

    /// `revRank(value)`: 0 for the highest score.
    pub async fn rev_rank(&self, value: &C::Borrowed) -> Result<Option<u64>> {
        self.handle
            .read(&[self.on_member("ZREVRANK", value)?], optional_number)
            .await
    }

    /// `remove(value)`: false if it was not there.
    pub async fn remove(&self, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .change(&[self.on_member("ZREM", value)?], is_one)
            .await
    }

    /// `removeRangeByRank(from, to)`: both are included. Returns how many it removed.
    pub async fn remove_range_by_rank(&self, from: i64, to: i64) -> Result<u64> {
        let remove = command("ZREMRANGEBYRANK", [decimal(from), decimal(to)]);
        self.handle.handle.change(&[remove], number).await
    }

    /// `removeRangeByScore(...)`: returns how many it removed.
    pub async fn remove_range_by_score(&self, scores: impl RangeBounds<f64>) -> Result<u64> {
        let remove = command("ZREMRANGEBYSCORE", self.bounds(scores)?);
        self.handle.handle.change(&[remove], number).await
    }

    /// `first()`: the value with the lowest score.
    pub async fn first(&self) -> Result<Option<C::Value>> {
        Ok(self.value_range(0, 0).await?.pop())
    }

    /// `last()`: the value with the highest score.
    pub async fn last(&self) -> Result<Option<C::Value>> {
        Ok(self.value_range(-1, -1).await?.pop())
    }

    /// `pollFirst()`: removes the value with the lowest score.
    pub async fn poll_first(&self) -> Result<Option<C::Value>> {
        self.pop("ZPOPMIN").await
    }

    /// `pollLast()`: removes the value with the highest score.
    pub async fn poll_last(&self) -> Result<Option<C::Value>> {
        self.pop("ZPOPMAX").await
    }

    /// `valueRange(from, to)`: both ranks are included.
    pub async fn value_range(&self, from: i64, to: i64) -> Result<Vec<C::Value>> {
        self.entry_range(from, to).await.map(values)
    }

    /// `valueRangeReversed(from, to)`: ranks count from the highest score.
    pub async fn value_range_reversed(&self, from: i64, to: i64) -> Result<Vec<C::Value>> {
        self.entry_range_reversed(from, to).await.map(values)
    }

    /// `valueRange(..., offset, count)`: of those with these scores, skips `offset` and gives `count` at most.
    pub async fn value_range_by_score(
        &self,
        scores: impl RangeBounds<f64>,
        offset: usize,
        count: usize,
    ) -> Result<Vec<C::Value>> {
        self.entry_range_by_score(scores, offset, count)
            .await
            .map(values)
    }

    /// Like [`value_range`](Self::value_range), with the scores.
    pub async fn entry_range(&self, from: i64, to: i64) -> Result<Vec<(C::Value, f64)>> {
        self.entries(ASCENDING.read(&self.handle.handle, from, to).await?)
    }

    /// Like [`value_range_reversed`](Self::value_range_reversed), with the scores.
    pub async fn entry_range_reversed(&self, from: i64, to: i64) -> Result<Vec<(C::Value, f64)>> {
        self.entries(DESCENDING.read(&self.handle.handle, from, to).await?)
    }

    /// Like [`value_range_by_score`](Self::value_range_by_score), with the scores.
    pub async fn entry_range_by_score(
        &self,
        scores: impl RangeBounds<f64>,
        offset: usize,
        count: usize,
    ) -> Result<Vec<(C::Value, f64)>> {
        let (handle, [lowest, highest]) = (&self.handle.handle, self.bounds(scores)?);
        let limit = [
            decimal((offset as u64).min(i64::MAX as u64)),
            decimal(count.min(PAGE)),
        ];
        let arguments = [
            [lowest.clone(), highest.clone()],
            ["LIMIT".into(), limit[0].clone()],
            [limit[1].clone(), "WITHSCORES".into()],
        ];
        let mut all = handle
            .read(&[command("ZRANGEBYSCORE", arguments.concat())], contents)
            .await?;
        if count > PAGE && all.len() == 2 * PAGE {
            // An offset costs the server a walk, so the rest is read by rank.
            let count_between = async |bounds| {
                handle
                    .read(&[command("ZCOUNT", bounds)], number::<usize>)
                    .await
            };
            let end = count_between(["-inf".into(), highest.clone()]).await?;
            let start = end
                .saturating_sub(count_between([lowest, highest]).await?)
                .saturating_add(offset);
            let rest = start.saturating_add(PAGE)..end.min(start.saturating_add(count));
            all.extend(ASCENDING.pages(handle, rest).try_concat().await?);
        }
        self.entries(all)
    }

    /// `readAll()`: from the lowest score.
    pub async fn read_all(&self) -> Result<Vec<C::Value>> {
        self.value_range(0, -1).await
    }

    /// `entryIterator()`: gives each value that is there throughout, with its score and in no order. One may come twice if
    /// the set shrinks meanwhile.
    pub fn iter(&self) -> DataStream<(C::Value, f64)>
    where
        C: 'static,
    {
        let set = Self {
            handle: self.handle.clone(),
        };
        DataStream::of_pages(scan(&set.handle.handle, "ZSCAN"), move |entry| {
            set.entry(entry.into())
        })
    }

    /// `count(...)`: how many have these scores.
    pub async fn count(&self, scores: impl RangeBounds<f64>) -> Result<u64> {
        let count = command("ZCOUNT", self.bounds(scores)?);
        self.handle.handle.read(&[count], number).await
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.count("ZCARD").await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }

    fn on_member(&self, name: &'static str, value: &C::Borrowed) -> Result<DataCommand> {
        Ok(command(name, [self.handle.member(value)?]))
    }

    fn with_score(
        &self,
        name: &'static str,
        score: f64,
        value: &C::Borrowed,
    ) -> Result<DataCommand> {
        Ok(command(
            name,
            [self.score(score)?.into(), self.handle.member(value)?],
        ))
    }

    fn score(&self, score: f64) -> Result<String> {
        if score.is_nan() {
            return Err(Error::invalid(&*self.handle, "a score must not be NaN"));
        }
        Ok(format!("{score:?}"))
    }

    fn bounds(&self, scores: impl RangeBounds<f64>) -> Result<[Vec<u8>; 2]> {
        let bound = |bound: Bound<&f64>, limit: &str| match bound {
            Bound::Included(score) => self.score(*score),
            Bound::Excluded(score) => Ok(format!("({}", self.score(*score)?)),
            Bound::Unbounded => Ok(limit.into()),
        };
        Ok([
            bound(scores.start_bound(), "-inf")?.into(),
            bound(scores.end_bound(), "+inf")?.into(),
        ])
    }

    async fn pop(&self, name: &'static str) -> Result<Option<C::Value>> {
        let removed = self.handle.change(&[command(name, [])], contents).await?;
        Ok(values(self.entries(removed)?).pop())
    }

    fn entry(&self, (value, score): (Vec<u8>, Vec<u8>)) -> Result<(C::Value, f64)> {
        let score = str::from_utf8(&score).ok().and_then(|it| it.parse().ok());
        Ok((
            self.handle.decode(&*self.handle.codec, value)?,
            self.handle.expect(Repeat::Always, score)?,
        ))
    }

    fn entries(&self, contents: Vec<Vec<u8>>) -> Result<Vec<(C::Value, f64)>> {
        pairs(contents).map(|it| self.entry(it)).collect()
    }
}

fn values<T>(entries: Vec<(T, f64)>) -> Vec<T> {
    entries.into_iter().map(|it| it.0).collect()
}
