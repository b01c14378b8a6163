//! Polls a call on the calling thread, as that thread's owner.

use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;

use crate::client::own_thread;
use crate::error::Result;
use crate::lock::OpenScope;

/// Has the timers and connections of all blocking calls. The caller's own runtime is not running meanwhile.
static RUNTIME: OnceLock<Handle> = OnceLock::new();

thread_local! {
    /// Dropped when the thread exits, which releases its holds.
    static SCOPE: OpenScope = OpenScope::apart();
    /// Whether a call is running on this thread, so that this is the closure of its block.
    static NESTED: Cell<bool> = const { Cell::new(false) };
}

/// Comes before any other call.
pub(super) fn start() -> Result<()> {
    if RUNTIME.get().is_none() {
        let home = own_thread()?;
        if home
            .own_runtime()
            .is_none_or(|runtime| RUNTIME.set(runtime).is_err())
        {
            home.stop();
        }
    }
    Ok(())
}

pub(super) fn wait<F: Future>(call: F) -> F::Output {
    struct Outermost;
    impl Drop for Outermost {
        fn drop(&mut self) {
            NESTED.set(false);
        }
    }

    let _runtime = RUNTIME.get().map(Handle::enter);
    // The budget of a task around this call could never be refilled.
    let call = unconstrained(call);
    if NESTED.replace(true) {
        return park_until(call);
    }
    let _outermost = Outermost;
    // A destructor may call after the thread's scope has ended.
    let scope = SCOPE.try_with(OpenScope::entry);
    park_until(
        scope
            .unwrap_or_else(|_| OpenScope::apart().entry())
            .run(call),
    )
}

/// tokio's own `block_on` panics in async code.
fn park_until<F: Future>(future: F) -> F::Output {
    struct Alarm {
        thread: Thread,
        rung: AtomicBool,
    }
    impl Wake for Alarm {
        fn wake(self: Arc<Self>) {
            self.rung.store(true, Ordering::Release);
            self.thread.unpark();
        }
    }

    let alarm = Arc::new(Alarm {
        thread: thread::current(),
        rung: AtomicBool::new(false),
    });
    let (waker, mut future) = (Waker::from(alarm.clone()), pin!(future));
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return value;
        }
        while !alarm.rung.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}
