//! Items that enter a queue later.

use std::sync::Arc;
use std::time::Duration;

use super::RQueue;
use crate::backend::data::{DataCommand, command, decimal, keys, procedure};
use crate::data::codec::Codec;
use crate::data::handle::{DataClient, Handle};
use crate::data::object::{Object, ObjectKind, Repeat};
use crate::data::replies::{number, passed};
use crate::data::schedule::Schedule;
use crate::error::Result;

static KIND: ObjectKind = ObjectKind {
    noun: "delayed queue",
    lead_key: |key| Some(entries_key(key)),
    on_other_keys: |key, change| vec![change.clone().on(timeouts_key(key))],
    waits_for_replicas: true,
};

/// How soon a client finds an item of which no message has told it.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Holds items back, and adds each to a [queue](RQueue) when its delay is over.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let due = client.get_blocking_queue("unpaid", ferrisson::codec::StringCodec);
/// client.get_delayed_queue(&due).offer("order 7", Duration::from_millis(20)).await?;
/// assert_eq!(due.take().await?, "order 7");
/// # Ok(()) }
/// ```
///
/// The items wait on the server. As in Java, every client that has called `get_delayed_queue` moves those that are due, until
/// it stops or calls [`destroy`](Self::destroy). So call it in consumers too. It fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone, Debug)]
pub struct RDelayedQueue<C> {
    handle: Handle,
    codec: Arc<C>,
    /// As `lua/data/delayed_queue.lua` takes them.
    keys: Arc<[String]>,
}

fn entries_key(key: &str) -> String {
    keys::prefixed("redisson_delay_queue:", key)
}

fn timeouts_key(key: &str) -> String {
    keys::prefixed("redisson_delay_queue_timeout:", key)
}

/// Is told when a new item is the first to be due.
fn channel(key: &str) -> String {
    keys::prefixed("redisson_delay_queue_channel:", key)
}

async fn move_items(schedule: Arc<Schedule>, object: Arc<Object>, round: DataCommand) {
    let Ok(store) = object.store() else { return };
    let woken = schedule.clone();
    let _watch = store.subscribe(
        &channel(&object.key),
        Arc::new(move |_| woken.run_within(Duration::ZERO)),
    );
    let rounds = async {
        let mut pause = Duration::ZERO;
        loop {
            let next = schedule.next_round(pause, &object, &round).await;
            pause = next.map_or(LONGEST_PAUSE, |it| it.min(LONGEST_PAUSE));
        }
    };
    tokio::select! {
        biased;
        _ = schedule.stopped.wait() => {}
        () = rounds => {}
    }
}

impl<C: Codec> RDelayedQueue<C> {
    pub(crate) fn new(client: &Arc<DataClient>, queue: &RQueue<C>) -> Self {
        let handle = Handle::new(client, &KIND, queue.name());
        let key = &handle.key;
        let keys = Arc::<[String]>::from([entries_key(key), timeouts_key(key), key.to_string()]);
        client.movers.get_or_make(key.clone(), || {
            let (schedule, round) = (
                Schedule::new(&handle),
                procedure("delayed_move", keys.clone(), []),
            );
            (handle.engine.background).spawn(move_items(
                schedule.clone(),
                handle.object.clone(),
                round,
            ));
            schedule
        });
        let codec = queue.codec.clone();
        Self {
            handle,
            codec,
            keys,
        }
    }

    key_methods!();

    /// `offer(value, delay)`: the delay is counted on the server's clock.
    pub async fn offer(&self, value: &C::Borrowed, delay: Duration) -> Result<()> {
        let arguments = [
            channel(&self.handle.key).into(),
            decimal(self.handle.millis("a delay", delay, Duration::ZERO)?),
            uuid::Uuid::new_v4().as_bytes()[8..].into(),
            self.handle.encode(&*self.codec, value)?,
        ];
        let offer = procedure("delayed_offer", self.keys.clone(), arguments);
        self.handle.change(&[offer], passed).await.map(drop)
    }

    /// `remove(value)`: removes one waiting item with the same encoded bytes. False if there is none, as when it has moved on.
    /// It looks through 1,000 items at a time, the latest first.
    pub async fn remove(&self, value: &C::Borrowed) -> Result<bool> {
        self.find(value, "remove", Repeat::IfNotApplied).await
    }

    /// `contains(value)`: whether such an item is waiting.
    pub async fn contains(&self, value: &C::Borrowed) -> Result<bool> {
        self.find(value, "keep", Repeat::Always).await
    }

    /// `size()`: how many items are waiting.
    pub async fn size(&self) -> Result<u64> {
        let length = command("LLEN", []).on(&self.keys[0]);
        self.handle.read(&[length], number).await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }

    /// `destroy()`: this client stops moving items, until its next `get_delayed_queue`. The items stay.
    pub fn destroy(&self) {
        if let Some(schedule) = self.handle.client.movers.remove(&self.handle.key) {
            let _ = schedule.stopped.set(());
        }
    }

    async fn find(&self, value: &C::Borrowed, action: &str, repeat: Repeat) -> Result<bool> {
        let (value, mut stop) = (self.handle.encode(&*self.codec, value)?, -1);
        loop {
            let find = procedure(
                "delayed_find",
                self.keys.clone(),
                [value.clone(), decimal(stop), action.into()],
            );
            stop = self.handle.run(repeat, &[find], number::<i64>).await?;
            if stop <= 0 {
                return Ok(stop < 0);
            }
        }
    }
}
