//! The releases of one name that have not been tried yet, and the calls that wait for them.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Default)]
pub(crate) struct PendingReleases(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    untried: u32,
    waiting: Option<Box<Waiting>>,
}

/// Each call is woken once, so many that wait together cost no more each than one does.
#[derive(Default)]
struct Waiting {
    /// How many releases have been tried since this was made.
    tried: u64,
    /// Each with the value of `tried` that it waits for. Dropping a sender wakes its call.
    calls: VecDeque<(u64, oneshot::Sender<()>)>,
}

impl PendingReleases {
    pub fn begin(&self) {
        self.0.lock().untried += 1;
    }

    pub fn tried(&self) {
        let mut counts = self.0.lock();
        counts.untried -= 1;
        let Some(Waiting { tried, calls }) = counts.waiting.as_deref_mut() else {
            return;
        };
        *tried += 1;
        let due = calls.partition_point(|call| call.0 <= *tried);
        let _woken = Vec::from_iter(calls.drain(..due));
        counts.waiting.take_if(|it| it.calls.is_empty());
        drop(counts);
    }

    /// Ends when as many have been tried as are pending now. `None` if there are none.
    pub fn until_tried(&self) -> Option<oneshot::Receiver<()>> {
        let counts = &mut *self.0.lock();
        (counts.untried > 0).then(|| {
            let (waiting, (call, woken)) =
                (counts.waiting.get_or_insert_default(), oneshot::channel());
            (waiting.calls).push_back((waiting.tried + u64::from(counts.untried), call));
            woken
        })
    }

    pub fn wake_all(&self) {
        let _woken = self.0.lock().waiting.take();
    }
}
