//! The keys and arguments of one operation of a script.

use std::fmt::{Display, Write};
use std::ops::Range;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fred::types::Value;
use smallvec::SmallVec;

use super::script::Script;

/// What follows if an operation was done, and the replicas do not acknowledge it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Replication {
    Ignored,
    /// It fails, with an unknown outcome.
    Required,
    /// A warning.
    Wanted,
    /// It is sent again if there is a failover, so it must be harmless at any later time.
    Repeated,
}

/// All parts share one buffer, since allocation is most of what a small operation costs.
#[derive(Clone)]
pub(crate) struct Operation {
    text: BytesMut,
    /// Where each part ends: first the keys, then the arguments.
    ends: SmallVec<[usize; 8]>,
    keys: usize,
    pub(super) script: &'static Script,
    pub(super) timeout: Duration,
    pub(super) replication: Replication,
    pub(super) redirections: u8,
}

impl Operation {
    pub fn new(
        script: &'static Script,
        key: &str,
        replication: Replication,
        timeout: Duration,
    ) -> Self {
        let mut operation = Self {
            text: BytesMut::with_capacity(2 * key.len() + 160),
            ends: SmallVec::new(),
            keys: 0,
            script,
            timeout,
            replication,
            redirections: 0,
        };
        operation.key(key);
        operation
    }

    /// Keys come before arguments, and share one hash slot.
    pub fn key(&mut self, key: impl Display) -> &mut Self {
        self.keys += 1;
        self.argument(key)
    }

    pub fn argument(&mut self, argument: impl Display) -> &mut Self {
        // Writing to a buffer cannot fail.
        let _ = write!(self.text, "{argument}");
        self.bytes(&[])
    }

    pub fn bytes(&mut self, argument: &[u8]) -> &mut Self {
        self.text.extend_from_slice(argument);
        self.ends.push(self.text.len());
        self
    }

    pub fn millis(&mut self, time: Duration) -> &mut Self {
        self.argument(time.as_millis() as u64)
    }

    pub(super) fn main_key(&self) -> &str {
        str::from_utf8(&self.text[self.part(0)]).unwrap_or_default()
    }

    fn part(&self, index: usize) -> Range<usize> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        start..self.ends[index]
    }
}

/// What follows `EVAL` or `EVALSHA` for a batch.
pub(super) fn eval_arguments(script: &Bytes, batch: &[Operation]) -> Vec<Value> {
    let mut text =
        BytesMut::with_capacity(batch.iter().map(|operation| operation.text.len()).sum());
    batch
        .iter()
        .for_each(|operation| text.extend_from_slice(&operation.text));
    let text = text.freeze();

    let parts: usize = batch.iter().map(|operation| operation.ends.len()).sum();
    let keys: usize = batch.iter().map(|operation| operation.keys).sum();
    let mut values = Vec::with_capacity(2 + parts);
    values.extend([Value::Bytes(script.clone()), Value::Integer(keys as i64)]);
    let mut append = |indices: fn(&Operation) -> Range<usize>| {
        let mut offset = 0;
        for operation in batch {
            for part in indices(operation).map(|index| operation.part(index)) {
                values.push(Value::Bytes(
                    text.slice(offset + part.start..offset + part.end),
                ));
            }
            offset += operation.text.len();
        }
    };
    append(|operation| 0..operation.keys);
    append(|operation| operation.keys..operation.ends.len());
    values
}
