//! Orders, which are cancelled unless they are paid in time.

use std::time::Duration;

use ferrisson::codec::KryoCodec;
use ferrisson::{Client, RBlockingQueue, RDelayedQueue, Result};

use crate::database::{Database, State};

pub const TIME_TO_PAY: Duration = Duration::from_millis(500);

pub struct Orders<'a> {
    client: &'a Client,
    database: &'a Database,
    deadlines: RDelayedQueue<KryoCodec<i64>>,
    due: RBlockingQueue<KryoCodec<i64>>,
}

impl<'a> Orders<'a> {
    pub fn open(client: &'a Client, database: &'a Database) -> Self {
        let due = client.get_blocking_queue("order_service:due", KryoCodec::new());
        let deadlines = client.get_delayed_queue(&due);
        Self {
            client,
            database,
            deadlines,
            due,
        }
    }

    pub async fn place(&self, order: i64) -> Result<()> {
        self.database.set_state(order, State::Unpaid).await;
        self.deadlines.offer(&order, TIME_TO_PAY).await
    }

    /// False if it is too late.
    pub async fn pay(&self, order: i64) -> Result<bool> {
        self.settle(order, State::Paid).await
    }

    /// Waits for the next order whose time is over.
    pub async fn next_due(&self) -> Result<i64> {
        self.due.take().await
    }

    /// False if it has been paid.
    pub async fn cancel(&self, order: i64) -> Result<bool> {
        self.settle(order, State::Cancelled).await
    }

    /// Without the lock, a payment and a cancellation could both find the order unpaid.
    async fn settle(&self, order: i64, state: State) -> Result<bool> {
        let lock = self.client.get_lock(format!("order_service:order:{order}"));
        lock.with_lock(async {
            let is_unpaid = self.database.state(order).await == Some(State::Unpaid);
            if is_unpaid {
                self.database.set_state(order, state).await;
            }
            is_unpaid
        })
        .await
    }
}
