//! Runs one test: on a runtime of its own, under a time limit, with a leak check at the end.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;

use tokio::runtime::{Builder, Runtime};

use super::any::View;
use super::redis_fixture::MAY_REUSE;
use super::{Env, Fixture, Kind, Outcome, TEST_LIMIT, holder};

pub type Boxed = Pin<Box<dyn Future<Output = Outcome> + Send>>;

#[derive(Clone, Copy)]
pub enum Clock {
    /// Real time, on two worker threads.
    Real,
    /// tokio's paused clock, on one thread.
    Paused,
}

impl Clock {
    fn runtime(self) -> Runtime {
        let runtime = match self {
            Self::Real => Builder::new_multi_thread()
                .worker_threads(2)
                .enable_all()
                .build(),
            Self::Paused => Builder::new_current_thread()
                .start_paused(true)
                .enable_all()
                .build(),
        };
        runtime.unwrap()
    }
}

/// `path` is the test's full path, by which it starts itself again as a holder process.
pub fn run<F: Fixture, V: View<F> + ?Sized>(
    path: &'static str,
    clock: Clock,
    kind: Kind,
    test: fn(Env<V>) -> Boxed,
) {
    if let Some(urls) = holder::ordered_urls() {
        return clock.runtime().block_on(holder::serve(&urls, F::FENCES));
    }
    let (_crate, name) = path.split_once("::").unwrap();
    let started = Arc::new(OnceLock::new());
    let slot = started.clone();
    let (running, ended) = mpsc::channel::<()>();
    // The limit is kept from another thread, so that it also catches a blocked runtime.
    let body = thread::spawn(move || {
        let _running = running;
        MAY_REUSE.set(V::IS_OPAQUE);
        clock.runtime().block_on(async {
            let env = Env::new(V::of(F::start().await), name, kind);
            slot.get_or_init(|| env.clone());
            match tokio::spawn(test(env.clone())).await {
                Ok(outcome) => outcome.unwrap(),
                Err(error) => resume_unwind(error.into_panic()),
            }
            env.assert_clean().await;
        });
    });
    let hung = ended.recv_timeout(TEST_LIMIT) == Err(RecvTimeoutError::Timeout);
    if let Some(env) = started.get() {
        env.end();
    }
    assert!(!hung, "the test did not end within {TEST_LIMIT:?}");
    if let Err(panic) = body.join() {
        resume_unwind(panic);
    }
}
