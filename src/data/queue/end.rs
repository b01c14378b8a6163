//! One end of a queue, as one client uses it.

use std::sync::Arc;

use super::ticket::Records;
use crate::data::object::Object;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(in crate::data) enum End {
    Head,
    Tail,
}

pub(super) struct QueueEnd {
    pub object: Arc<Object>,
    pub end: End,
    pub records: Records,
}

impl QueueEnd {
    pub fn new(object: Arc<Object>, end: End, client_id: &str) -> Arc<Self> {
        Arc::new(Self {
            records: Records::new(&object.key, end, client_id),
            object,
            end,
        })
    }
}
