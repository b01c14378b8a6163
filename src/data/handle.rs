//! What the public handles hold: an object, and the client that they keep running.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::object::{Object, ObjectKind};
use super::queue::{End, Takers};
use super::registry::Registry;
use super::schedule::Schedule;
use crate::engine::{EngineHandle, PendingWork};

/// One client's engine, and the work that the handles of one key share.
pub(crate) struct DataClient {
    pub(super) engine: EngineHandle,
    pub(super) id: Arc<str>,
    pub(super) takers: Registry<(Arc<str>, End), Takers>,
    /// Of delayed queues.
    pub(super) movers: Registry<Arc<str>, Schedule>,
    /// Of map caches.
    pub(super) evictors: Registry<Arc<str>, Schedule>,
}

impl DataClient {
    pub fn new(engine: EngineHandle, id: String) -> Arc<Self> {
        Arc::new(Self {
            engine,
            id: id.into(),
            takers: Registry::default(),
            movers: Registry::default(),
            evictors: Registry::default(),
        })
    }

    /// Shuts the whole client down, after the queues have their items back.
    pub async fn shutdown(&self) {
        let work = PendingWork::new(&self.engine);
        self.engine.begin_shutdown();
        self.takers.all().iter().for_each(Takers::take_back_items);
        drop(work);
        self.engine.background.stopped().await;
    }
}

#[derive(Clone)]
pub(super) struct Handle {
    pub client: Arc<DataClient>,
    pub object: Arc<Object>,
}

impl Handle {
    pub fn new(client: &Arc<DataClient>, kind: &'static ObjectKind, name: &str) -> Self {
        Self {
            object: Arc::new(Object::new(&client.engine, kind, name)),
            client: client.clone(),
        }
    }
}

impl Deref for Handle {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
