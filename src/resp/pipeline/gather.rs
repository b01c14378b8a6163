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
            // Not on the caller's stack: a blocking call would yield to the runtime whose thread it is about to block.
            let (runtime, send) = (self.runtime.clone(), SendOnDrop(self));
            runtime.spawn(async move {
                yield_now().await;
                drop(send);
            });
        }
    }

    /// For the client's timer, since another task may be blocking the thread that was to send them.
    pub(super) fn send_gathered(self: &Arc<Self>) {
        let is_gathering = self.state.lock().is_gathering;
        if is_gathering {
            self.clone().submit_all([]);
        }
    }
}
