//! The names of one kind that a client is using.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use super::context::Context;
use super::meter::Meter;
use super::state::step::Rules;
use crate::backend::{Kind, Object, Support};

pub(crate) struct Table<S> {
    pub context: Arc<Context>,
    pub rules: Rules,
    pub support: Support,
    pub meter: Meter,
    /// A slot removes itself when nothing refers to it any more.
    pub slots: DashMap<Arc<str>, Weak<S>>,
}

impl<S> Table<S> {
    pub fn new(context: &Arc<Context>, kind: Kind) -> Arc<Self> {
        let support = match kind {
            Kind::Lock => Support::AsLock,
            _ => context.backend.support(kind),
        };
        let abilities = match &support {
            Support::Own(object) => object.abilities(),
            _ => context.backend.abilities(),
        };
        let (timing, epoch) = (context.timing, context.background.now());
        Arc::new(Self {
            context: context.clone(),
            rules: Rules {
                kind,
                abilities,
                timing,
                epoch,
            },
            support,
            meter: Meter::new(kind.noun()),
            slots: DashMap::new(),
        })
    }

    /// For a kind that the backend supports.
    pub fn object(&self) -> &dyn Object {
        match &self.support {
            Support::Own(object) => &**object,
            _ => &*self.context.backend,
        }
    }

    /// They are collected first, since a slot that is dropped needs its table.
    pub fn all(&self) -> Vec<Arc<S>> {
        self.slots.iter().filter_map(|it| it.upgrade()).collect()
    }
}
