//! The commands on streams and their consumer groups.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};

use super::keyspace::{Content, Outcome, count, flag, lacks, list, parse, refused, text};
use crate::backend::data::RedisValue::{self, Integer, List, Nil};
use crate::failure::Failure;

/// Milliseconds, and a number within them.
type Id = (u64, u64);
type Entries = BTreeMap<Id, Vec<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Stream {
    /// Unlike other types, a stream may be empty.
    exists: bool,
    entries: Entries,
    last_id: Id,
    groups: HashMap<Vec<u8>, Group>,
}

struct Group {
    last_delivered: Id,
    pending: BTreeMap<Id, Delivery>,
}

struct Delivery {
    consumer: Vec<u8>,
    time: i64,
    count: i64,
}

fn parse_id(id: &[u8]) -> Result<Id, Failure> {
    match (id, id.iter().position(|it| *it == b'-')) {
        (b"-", _) => Ok((0, 0)),
        (b"+", _) => Ok((u64::MAX, u64::MAX)),
        (_, Some(dash)) => Ok((parse(&id[..dash])?, parse(&id[dash + 1..])?)),
        (_, None) => Ok((parse(id)?, 0)),
    }
}

fn shown(id: Id) -> RedisValue {
    text(format!("{}-{}", id.0, id.1))
}

fn between<'a, T>(
    table: &'a BTreeMap<Id, T>,
    first: &[u8],
    last: &[u8],
) -> Result<impl DoubleEndedIterator<Item = (&'a Id, &'a T)> + use<'a, T>, Failure> {
    let (first, last) = (parse_id(first)?, parse_id(last)?);
    Ok((first <= last)
        .then(|| table.range(first..=last))
        .into_iter()
        .flatten())
}

fn after<T>(table: &BTreeMap<Id, T>, id: Id) -> impl Iterator<Item = (&Id, &T)> {
    table.range((Excluded(id), Unbounded))
}

/// One that has been removed has no fields.
fn listed(entries: &Entries, ids: impl IntoIterator<Item = Id>) -> Vec<RedisValue> {
    let entry = |id| List(vec![shown(id), entries.get(&id).map_or(Nil, list)]);
    ids.into_iter().map(entry).collect()
}

/// The reply of `XREAD`, without the stream's name.
fn read_reply(entries: Vec<RedisValue>) -> RedisValue {
    if entries.is_empty() {
        return Nil;
    }
    List(vec![List(vec![Nil, List(entries)])])
}

impl Stream {
    fn add(&mut self, id: &[u8], fields: &[&[u8]], now: u64) -> Outcome {
        let id = match id {
            b"*" => (now, 0).max((self.last_id.0, self.last_id.1.saturating_add(1))),
            id => parse_id(id)?,
        };
        if id <= self.last_id {
            return Err(refused(
                "ERR The ID specified in XADD is not above the stream's last",
            ));
        }
        (self.exists, self.last_id) = (true, id);
        (self.entries).insert(id, fields.iter().map(|it| it.to_vec()).collect());
        Ok(shown(id))
    }

    fn trim(&mut self, longest: usize) -> usize {
        let excess = self.entries.len().saturating_sub(longest);
        (0..excess).for_each(|_| drop(self.entries.pop_first()));
        excess
    }

    fn execute_on_group(
        &mut self,
        name: &str,
        group: &[u8],
        arguments: &[&[u8]],
        now: i64,
    ) -> Outcome {
        let Some(Group {
            last_delivered,
            pending,
        }) = self.groups.get_mut(group)
        else {
            return if name == "XACK" {
                Ok(count(0))
            } else {
                Err(refused("NOGROUP No such consumer group"))
            };
        };
        let entries = &self.entries;
        let (delivered, consumer): (Vec<Id>, _) = match (name, arguments) {
            ("XREADGROUP", [consumer, b"COUNT", most, b"STREAMS", b">"]) => {
                let ids = Vec::from_iter(
                    after(entries, *last_delivered)
                        .take(parse(most)?)
                        .map(|it| *it.0),
                );
                *last_delivered = *ids.last().unwrap_or(last_delivered);
                (ids, consumer)
            }
            ("XREADGROUP", [consumer, b"COUNT", most, b"STREAMS", id]) => {
                let own = after(pending, parse_id(id)?).filter(|it| it.1.consumer == *consumer);
                (own.take(parse(most)?).map(|it| *it.0).collect(), consumer)
            }
            ("XCLAIM", [consumer, least_idle, ids @ ..]) => {
                let latest = now - parse::<i64>(least_idle)?;
                let mut ids = ids
                    .iter()
                    .map(|it| parse_id(it))
                    .collect::<Result<Vec<_>, _>>()?;
                ids.retain(|id| pending.get(id).is_some_and(|it| it.time <= latest));
                ids.retain(|id| entries.contains_key(id) || pending.remove(id).is_none());
                (ids, consumer)
            }
            ("XACK", ids) => return remove_all(pending, ids),
            ("XPENDING", [first, last, most]) => {
                let describe = |(id, it): (&Id, &Delivery)| {
                    List(vec![
                        shown(*id),
                        text(&it.consumer),
                        Integer(now - it.time),
                        Integer(it.count),
                    ])
                };
                return Ok(List(
                    between(pending, first, last)?
                        .take(parse(most)?)
                        .map(describe)
                        .collect(),
                ));
            }
            ("XGROUP", [consumer]) => {
                let before = pending.len();
                pending.retain(|_, it| it.consumer != *consumer);
                return Ok(count(before - pending.len()));
            }
            _ => return Err(lacks(name)),
        };
        for id in &delivered {
            let (consumer, count) = (
                consumer.to_vec(),
                pending.get(id).map_or(1, |it| it.count + 1),
            );
            pending.insert(
                *id,
                Delivery {
                    consumer,
                    time: now,
                    count,
                },
            );
        }
        let reply = listed(entries, delivered);
        Ok(if name == "XCLAIM" {
            List(reply)
        } else {
            read_reply(reply)
        })
    }
}

fn remove_all<T>(table: &mut BTreeMap<Id, T>, ids: &[&[u8]]) -> Outcome {
    let ids = ids
        .iter()
        .map(|it| parse_id(it))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(count(ids.iter().filter_map(|id| table.remove(id)).count()))
}

impl Content for Stream {
    fn type_name(&self) -> &'static str {
        "stream"
    }

    fn is_absent(&self) -> bool {
        !self.exists
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], now: i64) -> Outcome {
        let entries = &self.entries;
        Ok(match (name, arguments) {
            (
                "XADD",
                [b"MAXLEN", b"~", longest, id, fields @ ..] | [b"MAXLEN", longest, id, fields @ ..],
            ) => {
                let (longest, id) = (parse(longest)?, self.add(id, fields, now as u64)?);
                self.trim(longest);
                id
            }
            ("XADD", [id, fields @ ..]) => self.add(id, fields, now as u64)?,
            ("XTRIM", [b"MAXLEN", .., longest]) => count(self.trim(parse(longest)?)),
            ("XDEL", ids) => remove_all(&mut self.entries, ids)?,
            ("XLEN", []) => count(entries.len()),
            ("XRANGE", [first, last, b"COUNT", most]) => List(listed(
                entries,
                between(entries, first, last)?
                    .take(parse(most)?)
                    .map(|it| *it.0),
            )),
            ("XREVRANGE", [last, first, b"COUNT", most]) => List(listed(
                entries,
                between(entries, first, last)?
                    .rev()
                    .take(parse(most)?)
                    .map(|it| *it.0),
            )),
            ("XREAD", [b"COUNT", most, b"STREAMS", id]) => read_reply(listed(
                entries,
                after(entries, parse_id(id)?)
                    .take(parse(most)?)
                    .map(|it| *it.0),
            )),
            ("XGROUP", [b"CREATE", group, ..]) if self.groups.contains_key(*group) => {
                return Err(refused("BUSYGROUP Consumer Group name already exists"));
            }
            ("XGROUP", [b"CREATE", group, id, b"MKSTREAM"]) => {
                let last_delivered = if id == b"$" {
                    self.last_id
                } else {
                    parse_id(id)?
                };
                let pending = BTreeMap::new();
                (self.groups).insert(
                    group.to_vec(),
                    Group {
                        last_delivered,
                        pending,
                    },
                );
                self.exists = true;
                text("OK")
            }
            ("XGROUP", [b"DESTROY", group]) => flag(self.groups.remove(*group).is_some()),
            ("XGROUP", [b"DELCONSUMER", group, rest @ ..])
            | ("XREADGROUP", [b"GROUP", group, rest @ ..])
            | ("XACK" | "XCLAIM" | "XPENDING", [group, rest @ ..]) => {
                self.execute_on_group(name, group, rest, now)?
            }
            _ => return Err(lacks(name)),
        })
    }
}
