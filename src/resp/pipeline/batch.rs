//! Operations that leave together, and their callers.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::resp::script::Outcome;
use crate::resp::script::operation::Operation;

pub(super) type OutcomeSender = oneshot::Sender<Result<Outcome, Failure>>;

#[derive(Default)]
pub(super) struct Batch {
    pub operations: Vec<Operation>,
    callers: Vec<OutcomeSender>,
}

impl FromIterator<(Operation, OutcomeSender)> for Batch {
    fn from_iter<I: IntoIterator<Item = (Operation, OutcomeSender)>>(calls: I) -> Self {
        let (operations, callers) = calls.into_iter().unzip();
        Self {
            operations,
            callers,
        }
    }
}

impl Batch {
    pub fn into_calls(self) -> impl Iterator<Item = (Operation, OutcomeSender)> {
        self.operations.into_iter().zip(self.callers)
    }

    pub fn split_by<K: Eq + Hash>(self, key: impl Fn(&Operation) -> K) -> Vec<Self> {
        let mut parts = HashMap::<K, Self>::new();
        for (operation, caller) in self.into_calls() {
            let part = parts.entry(key(&operation)).or_default();
            part.operations.push(operation);
            part.callers.push(caller);
        }
        parts.into_values().collect()
    }

    /// Removes the operations that match, and returns them.
    pub fn extract(&mut self, matches: fn(&Operation) -> bool) -> Self {
        let calls = std::mem::take(self).into_calls();
        let (matching, others): (Vec<_>, Vec<_>) = calls.partition(|call| matches(&call.0));
        *self = Self::from_iter(others);
        Self::from_iter(matching)
    }

    pub fn singles(self) -> Vec<Self> {
        self.into_calls()
            .map(|call| Self::from_iter([call]))
            .collect()
    }

    pub fn fail(self, failure: Failure) {
        for caller in self.callers {
            let _ = caller.send(Err(failure.clone()));
        }
    }
}
