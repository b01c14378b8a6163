//! Stands in for the service's database.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::sleep;

const QUERY_TIME: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    Unpaid,
    Paid,
    Cancelled,
}

#[derive(Default)]
pub struct Database {
    product_queries: AtomicUsize,
    orders: Mutex<BTreeMap<i64, State>>,
}

impl Database {
    pub async fn product(&self, id: i64) -> Option<String> {
        self.product_queries.fetch_add(1, Ordering::Relaxed);
        sleep(QUERY_TIME).await;
        (id == 1).then(|| "green tea".to_owned())
    }

    /// How many there were since the last call.
    pub fn take_product_queries(&self) -> usize {
        self.product_queries.swap(0, Ordering::Relaxed)
    }

    pub async fn state(&self, order: i64) -> Option<State> {
        self.orders.lock().await.get(&order).copied()
    }

    pub async fn set_state(&self, order: i64, state: State) {
        sleep(QUERY_TIME).await;
        self.orders.lock().await.insert(order, state);
    }
}
