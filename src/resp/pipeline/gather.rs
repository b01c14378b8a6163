//! Letting the offers of many tasks leave in one batch.
//!
//! Takers wake together, and so do their next offers. The first would leave alone, and the others in several small batches.
//! But offers to one queue share a command, so each further call costs the server far more than a further offer.

use std::mem::replace;
use std::sync::Arc;

use tokio::task::yield_now;

use super::Pipeline;
use super::batch::OutcomeSender;
use crate::resp::script::operation::Operation;

/// Sends the queue also if its runtime ends first.
struct SendOnDrop(Arc<Pipeline>);

impl Drop for SendOnDrop {
    fn drop(&mut self) {
        self.0.state.lock().is_gathering = false;
        self.0.clone().submit_all([]);
    }
}

impl Pipeline {
    /// Sends it once the tasks that are ready have run. A lone caller is spared that wait.
    pub(super) fn gather(self: Arc<Self>, operation: Operation, caller: OutcomeSender) {
        let mut state = self.state.lock();
        if state.under_way == 0 && !state.was_shared {
            drop(state);
            return self.submit_all([(operation, caller)]);
        }
        state.queue.push_back((operation, caller));
        if !replace(&mut state.is_gathering, true) {
            drop(state);
            let (background, send) = (self.background.clone(), SendOnDrop(self));
            background.start(async move {
                yield_now().await;
                drop(send);
            });
        }
    }
}
