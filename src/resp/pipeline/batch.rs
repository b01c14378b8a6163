//! Operations that leave together, and their callers.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::resp::script::operation::{Action, Grouping, Operation};
use crate::resp::script::{Outcome, Script};

/// Bounds how long one script call keeps the server from its other clients.
pub(super) const BATCH_LIMIT: usize = 64;

pub(crate) type OutcomeSender = oneshot::Sender<Result<Outcome, Failure>>;

#[derive(Default)]
pub(super) struct Batch {
    pub operations: Vec<Operation>,
    callers: Vec<OutcomeSender>,
    /// Whether a later batch must not overtake it, as one would if the server lacked its script.
    pub keeps_order: bool,
}

impl FromIterator<(Operation, OutcomeSender)> for Batch {
    fn from_iter<I: IntoIterator<Item = (Operation, OutcomeSender)>>(calls: I) -> Self {
        let (operations, callers) = calls.into_iter().unzip();
        Self {
            operations,
            callers,
            keeps_order: false,
        }
    }
}

impl Batch {
    pub fn into_calls(self) -> impl Iterator<Item = (Operation, OutcomeSender)> {
        self.operations.into_iter().zip(self.callers)
    }

    /// That of its first operation.
    pub fn script(&self) -> Option<&'static Script> {
        match self.operations.first()?.action {
            Action::Script(script) => Some(script),
            Action::Command(_) => None,
        }
    }

    /// Whether a server that takes any keys in one call can take it.
    pub fn is_one_call(&self) -> bool {
        let is_same_script = |pair: &[Operation]| {
            pair[0].action == pair[1].action && matches!(pair[0].action, Action::Script(_))
        };
        self.operations.len() <= BATCH_LIMIT && self.operations.windows(2).all(is_same_script)
    }

    /// Makes parts that are one call each, of operations with the same `key`. Those of a group stay in order.
    pub fn split_by<K: Eq + Hash>(self, key: impl Fn(&Operation) -> K) -> Vec<Self> {
        let (mut parts, mut open) = (Vec::<Self>::new(), HashMap::new());
        for (operation, caller) in self.into_calls() {
            let is_grouped = operation.grouping != Grouping::Alone;
            let mut index = parts.len();
            if let Action::Script(script) = operation.action {
                let open = open.entry((script, key(&operation))).or_insert(index);
                if let Some(full) = parts
                    .get_mut(*open)
                    .filter(|it| it.callers.len() == BATCH_LIMIT)
                {
                    (full.keeps_order, *open) = (is_grouped, index);
                }
                index = *open;
            } else if is_grouped {
                open.drain()
                    .for_each(|(_, it)| parts[it].keeps_order = true);
            }
            parts.resize_with(parts.len().max(index + 1), Self::default);
            parts[index].operations.push(operation);
            parts[index].callers.push(caller);
        }
        parts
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
