//! Operations that a caller wants to leave together and in order.

use std::cell::RefCell;
use std::sync::Arc;

use super::Pipeline;
use super::batch::OutcomeSender;
use crate::resp::script::operation::{DataWrite, Grouping, Operation, Replication};

type Group = (Arc<Pipeline>, Vec<(Operation, OutcomeSender)>);

thread_local! {
    /// `Some` inside [`together`].
    static HELD: RefCell<Option<Vec<Group>>> = const { RefCell::new(None) };
}

/// Holds back the operations of data objects that `work` starts, and then sends them at once.
pub(crate) fn together<T>(work: impl FnOnce() -> T) -> T {
    struct SendOnDrop;
    impl Drop for SendOnDrop {
        fn drop(&mut self) {
            for (pipeline, mut calls) in HELD.take().into_iter().flatten() {
                if let Some((last, _)) = calls.last_mut() {
                    last.grouping = Grouping::Last;
                }
                own_pipeline(&pipeline, &calls)
                    .unwrap_or(pipeline)
                    .submit_all(calls);
            }
        }
    }
    let _outermost = (!is_together()).then(|| {
        HELD.set(Some(Vec::new()));
        SendOnDrop
    });
    work()
}

/// That of the client's own runtime, if a reply among these would lose an item with the caller's runtime.
fn own_pipeline(
    pipeline: &Pipeline,
    calls: &[(Operation, OutcomeSender)],
) -> Option<Arc<Pipeline>> {
    let undoable = Replication::Reported(DataWrite::Undoable);
    let (pop, _) = calls.iter().find(|it| it.0.replication == undoable)?;
    let (router, runtime) = (
        pipeline.router.upgrade()?,
        pipeline.background.own_runtime()?,
    );
    router.pipeline_on(&runtime, pop.main_key()).ok()
}

pub(crate) fn is_together() -> bool {
    (HELD.try_with(|held| held.borrow().is_some())).unwrap_or(false)
}

/// For use inside [`together`].
pub(super) fn hold_back(pipeline: Arc<Pipeline>, mut operation: Operation, caller: OutcomeSender) {
    operation.grouping = Grouping::WithNext;
    HELD.with_borrow_mut(|held| {
        let groups = held.get_or_insert_default();
        match groups.iter_mut().find(|it| Arc::ptr_eq(&it.0, &pipeline)) {
            Some((_, calls)) => calls.push((operation, caller)),
            None => groups.push((pipeline, vec![(operation, caller)])),
        }
    });
}
