//! Taking each message from the driver as soon as it has read it.
//!
//! The driver puts messages into a bounded channel that drops the oldest, and reads any number of them
//! before it lets another task run. So no capacity is enough for a task that waits its turn. Here the
//! receiver is polled by its waker, inside the driver's call that sends the message.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use fred::prelude::{Client, EventInterface};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;
use tokio::task::coop::unconstrained;

/// Delivers messages until it is dropped.
pub(super) struct Delivery(Arc<Receiver>);

struct Receiver(Mutex<Option<BoxFuture<'static, ()>>>);

/// Both callbacks run on the driver's task. `on_loss` is for a driver that has dropped messages all the same.
pub(super) fn deliver(
    driver: &Client,
    on_message: impl Fn(&str, &[u8]) + Send + 'static,
    on_loss: impl Fn() + Send + 'static,
) -> Delivery {
    let mut messages = driver.message_rx();
    let receive = async move {
        loop {
            match messages.recv().await {
                Ok(it) => on_message(&it.channel, it.value.as_bytes().unwrap_or_default()),
                Err(RecvError::Lagged(_)) => on_loss(),
                Err(RecvError::Closed) => return,
            }
        }
    };
    // It must go on when the driver's task has spent its budget.
    let receiver = Arc::new(Receiver(Mutex::new(Some(unconstrained(receive).boxed()))));
    receiver.wake_by_ref();
    Delivery(receiver)
}

impl Wake for Receiver {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut context = Context::from_waker(&waker);
        let mut future = self.0.lock();
        future.take_if(|future| future.poll_unpin(&mut context).is_ready());
    }
}

impl Drop for Delivery {
    /// The future holds its own waker, so nothing else would free it.
    fn drop(&mut self) {
        let future = self.0.0.lock().take();
        drop(future);
    }
}
