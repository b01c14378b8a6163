//! The commands on sorted sets.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::keyspace::{
    Content, Outcome, count, lacks, list, only_page, optional, parse, refused, text,
};
use super::lists::parse_range;
use crate::backend::data::{RedisValue, decimal};
use crate::failure::Failure;

type Entry = (f64, Vec<u8>);

#[derive(Default)]
pub(super) struct SortedSet {
    /// No score is NaN.
    scores: HashMap<Vec<u8>, f64>,
    by_rank: VecDeque<Entry>,
}

impl SortedSet {
    fn place_of(&self, score: f64, member: &[u8]) -> usize {
        (self.by_rank).partition_point(|it| (it.0, &it.1[..]) < (score, member))
    }

    fn rank(&self, member: &[u8]) -> Option<usize> {
        Some(self.place_of(*self.scores.get(member)?, member))
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        let entry = self.rank(member).and_then(|rank| self.by_rank.remove(rank));
        entry.and_then(|it| self.scores.remove(&it.1)).is_some()
    }

    fn remove_ranks(&mut self, ranks: Range<usize>) -> Vec<Entry> {
        let removed = Vec::from_iter(self.by_rank.drain(ranks));
        for (_, member) in &removed {
            self.scores.remove(member);
        }
        removed
    }

    /// Says whether it is new.
    fn insert(&mut self, score: f64, member: &[u8]) -> Result<bool, Failure> {
        if score.is_nan() {
            return Err(refused("ERR resulting score is not a number"));
        }
        let is_new = !self.remove(member);
        self.scores.insert(member.into(), score);
        (self.by_rank).insert(self.place_of(score, member), (score, member.into()));
        Ok(is_new)
    }

    /// A bound that begins with `(` is not included.
    fn ranks_between(&self, lowest: &[u8], highest: &[u8]) -> Result<Range<usize>, Failure> {
        let rank_at = |bound: &[u8], is_end: bool| {
            let open = bound.strip_prefix(b"(");
            let (limit, passes_equal) = (
                parse::<f64>(open.unwrap_or(bound))?,
                open.is_some() != is_end,
            );
            Ok::<_, Failure>(
                (self.by_rank).partition_point(|it| it.0 < limit || it.0 == limit && passes_equal),
            )
        };
        let start = rank_at(lowest, false)?;
        Ok(start..rank_at(highest, true)?.max(start))
    }
}

fn listed<'a>(entries: impl IntoIterator<Item = &'a Entry>, with_scores: bool) -> RedisValue {
    let parts =
        |(score, member): &Entry| [Some(member.clone()), with_scores.then(|| decimal(score))];
    list(entries.into_iter().flat_map(parts).flatten())
}

impl Content for SortedSet {
    fn type_name(&self) -> &'static str {
        "zset"
    }

    fn is_absent(&self) -> bool {
        self.scores.is_empty()
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], _: i64) -> Outcome {
        let size = self.scores.len();
        let (arguments, with_scores) = match arguments {
            [rest @ .., last]
                if name.contains("RANGE") && last.eq_ignore_ascii_case(b"WITHSCORES") =>
            {
                (rest, true)
            }
            _ => (arguments, false),
        };
        Ok(match (name, arguments) {
            ("ZADD", [_, _, ..]) if arguments.len() % 2 == 0 => {
                let mut added = 0;
                for pair in arguments.chunks_exact(2) {
                    added += usize::from(self.insert(parse(pair[0])?, pair[1])?);
                }
                count(added)
            }
            ("ZINCRBY", [amount, member]) => {
                let sum = self.scores.get(*member).unwrap_or(&0.0) + parse::<f64>(amount)?;
                self.insert(sum, member)?;
                text(decimal(sum))
            }
            ("ZREM", members) => count(members.iter().filter(|it| self.remove(it)).count()),
            ("ZSCORE", [member]) => optional(self.scores.get(*member).map(decimal)),
            ("ZCARD", []) => count(size),
            ("ZRANK", [member]) => self.rank(member).map_or(RedisValue::Nil, count),
            ("ZREVRANK", [member]) => self
                .rank(member)
                .map_or(RedisValue::Nil, |it| count(size - 1 - it)),
            ("ZCOUNT", [lowest, highest]) => count(self.ranks_between(lowest, highest)?.len()),
            ("ZSCAN", _) => only_page(listed(&self.by_rank, true)),
            ("ZRANGE", [from, to]) => listed(
                self.by_rank.range(parse_range(from, to, size)?),
                with_scores,
            ),
            ("ZREVRANGE", [from, to]) => {
                let ranks = parse_range(from, to, size)?;
                listed(
                    self.by_rank
                        .range(size - ranks.end..size - ranks.start)
                        .rev(),
                    with_scores,
                )
            }
            ("ZRANGEBYSCORE", [lowest, highest, limit @ ..]) => {
                let (skipped, most) = match limit {
                    [] => (0, size),
                    [_, offset, most] => (parse(offset)?, parse(most)?),
                    _ => return Err(lacks(name)),
                };
                let entries = self.by_rank.range(self.ranks_between(lowest, highest)?);
                listed(entries.skip(skipped).take(most), with_scores)
            }
            ("ZPOPMIN", []) => listed(&self.remove_ranks(0..size.min(1)), true),
            ("ZPOPMAX", []) => listed(&self.remove_ranks(size.saturating_sub(1)..size), true),
            ("ZREMRANGEBYRANK", [from, to]) => {
                count(self.remove_ranks(parse_range(from, to, size)?).len())
            }
            ("ZREMRANGEBYSCORE", [lowest, highest]) => count(
                self.remove_ranks(self.ranks_between(lowest, highest)?)
                    .len(),
            ),
            _ => return Err(lacks(name)),
        })
    }
}
