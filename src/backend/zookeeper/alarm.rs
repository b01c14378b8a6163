//! The server's watches, of which an actor has one set at most.

use std::future::{pending, ready};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use zookeeper_client::{Error, EventType, OneshotWatcher};

use super::connection::Connection;
use super::errors::failure;
use super::paths::LockPath;
use super::pool::{Pool, has_room};
use super::queue::{Queue, WaitCondition};
use crate::failure::Failure;

/// Says whether what it was set for has come about. If not, it has to be set again.
type Event = BoxFuture<'static, bool>;

pub(super) struct Alarm {
    pub condition: WaitCondition,
    event: Event,
}

impl Alarm {
    pub async fn set(
        connection: &Arc<Connection>,
        queue: &mut Queue,
        condition: WaitCondition,
    ) -> Result<Self, Failure> {
        let event = match (&condition, &mut queue.pool) {
            (WaitCondition::Room(wanted), Some(pool)) => room(connection, pool, *wanted).await?,
            (WaitCondition::Room(_), None) => Box::pin(pending()),
            (WaitCondition::Held(node), _) => {
                deletion(connection, &queue.holder_nodes().path, node).await?
            }
            (WaitCondition::Ahead(node), _) => {
                deletion(connection, &queue.nodes.path, node).await?
            }
        };
        Ok(Self { condition, event })
    }

    /// Waits for the alarm's event, and then removes it. Gives its condition if that has come about.
    pub async fn sounded(alarm: &mut Option<Self>) -> Option<WaitCondition> {
        let Some(Self { event, .. }) = alarm else {
            return pending().await;
        };
        let came_about = event.await;
        alarm
            .take()
            .filter(|_| came_about)
            .map(|alarm| alarm.condition)
    }
}

async fn deletion(
    connection: &Arc<Connection>,
    parent: &LockPath,
    node: &str,
) -> Result<Event, Failure> {
    let path = parent.child(node);
    match connection.client.get_and_watch_data(&path).await {
        Ok((_, _, watcher)) => {
            let event = first_event(connection.clone(), vec![watcher]);
            Ok(Box::pin(event.map(|it| it == Some(EventType::NodeDeleted))))
        }
        Err(Error::NoNode) => Ok(Box::pin(ready(true))),
        Err(error) => Err(failure(error, &path)),
    }
}

/// Any change to the leases or to the maximum is reason to look again.
async fn room(
    connection: &Arc<Connection>,
    pool: &mut Pool,
    wanted: u32,
) -> Result<Event, Failure> {
    let (client, mut watchers) = (&connection.client, Vec::new());
    if let Some(path) = pool.limit.path() {
        let watched = client.check_and_watch_stat(path).await;
        watchers.push(watched.map_err(|error| failure(error, path))?.1);
    }
    let path = pool.leases.path.as_str();
    let leases = match client.list_and_watch_children(path).await {
        Ok((children, watcher)) => {
            watchers.push(watcher);
            pool.leases.rank(connection, children).await?
        }
        // With no leases, only a higher maximum can make room.
        Err(Error::NoNode) => Vec::new(),
        Err(error) => return Err(failure(error, path)),
    };
    if watchers.is_empty() || has_room(leases.len(), wanted, pool.limit.read(connection).await?) {
        return Ok(Box::pin(ready(true)));
    }
    let event = first_event(connection.clone(), watchers);
    Ok(Box::pin(event.map(|event| event.is_some())))
}

/// `None` if the connection is lost first.
async fn first_event(
    connection: Arc<Connection>,
    watchers: Vec<OneshotWatcher>,
) -> Option<EventType> {
    let events = watchers.into_iter().map(|it| Box::pin(it.changed()));
    let event = connection.guard(select_all(events).map(|first| Ok(first.0.event_type)));
    event.await.ok()
}
