//! Many calls in one round trip.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone, join_all, maybe_done};
use tokio::sync::oneshot;

use crate::backend::data::together;
use crate::error::{Error, Result};

/// Calls to data objects that leave together, in one round trip to each server.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let visits = client.get_atomic_long("visits");
/// let page = client.get_bucket("last page", ferrisson::codec::StringCodec);
///
/// let mut batch = client.create_batch();
/// batch.add(page.set("/cart"));
/// let count = batch.add(visits.increment_and_get());
/// batch.execute().await?;
/// assert_eq!(count.get()?, 1);
/// # Ok(()) }
/// ```
///
/// The calls on one object run in the order in which they were added. A batch is no transaction: other clients' commands may
/// come in between, and a call that fails does not stop the others. None is tried twice.
///
/// A call that needs several requests sends only the first with the batch. Such are a read of over 1,000 items, a `take` that
/// finds the queue empty, and the first call of a Bloom filter's handle.
#[must_use = "it sends nothing until `execute`"]
pub struct RBatch<'a>(Vec<MaybeDone<BoxFuture<'a, Result<()>>>>);

/// The result of one call of an [`RBatch`].
#[derive(Debug)]
pub struct BatchResult<T>(oneshot::Receiver<Result<T>>);

impl<'a> RBatch<'a> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds a call that has not been awaited.
    pub fn add<T: Send + 'a>(
        &mut self,
        call: impl Future<Output = Result<T>> + Send + 'a,
    ) -> BatchResult<T> {
        let (sender, receiver) = oneshot::channel();
        let report = |outcome: Result<T>| {
            let error = outcome.as_ref().err().cloned();
            let _ = sender.send(outcome);
            error.map_or(Ok(()), Err)
        };
        self.0.push(maybe_done(call.map(report).boxed()));
        BatchResult(receiver)
    }

    /// `execute()`: waits for every call, and gives the error of the first that failed.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, any of its changes may still be made. An item that a `poll` removes is either in its
    /// [`BatchResult`], or goes back to the queue.
    pub async fn execute(mut self) -> Result<()> {
        poll_fn(|context| {
            together(|| {
                self.0
                    .iter_mut()
                    .for_each(|call| _ = call.poll_unpin(context))
            });
            Poll::Ready(())
        })
        .await;
        join_all(&mut self.0).await;
        let outcomes = self
            .0
            .iter_mut()
            .filter_map(|call| Pin::new(call).take_output());
        outcomes.collect()
    }
}

impl<T> BatchResult<T> {
    /// What the call returned. It is [`InvalidArgument`](Error::InvalidArgument) if the batch has not been executed.
    pub fn get(mut self) -> Result<T> {
        (self.0.try_recv()).unwrap_or_else(|_| {
            Err(Error::invalid(
                "a batch's result",
                "the batch has not been executed",
            ))
        })
    }
}

impl fmt::Debug for RBatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RBatch")
            .field("calls", &self.0.len())
            .finish()
    }
}
