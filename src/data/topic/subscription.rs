//! One subscription to a topic or a pattern.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse};
use tokio::time::timeout;

use super::inbox::{Inbox, Message};
use crate::backend::Watch;
use crate::backend::data::Data;
use crate::data::handle::Handle;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::listeners::Callback;

pub(super) struct Subscription {
    inbox: Arc<Inbox>,
    stopped: Fuse<BoxFuture<'static, ()>>,
    _watch: Watch,
    pub handle: Handle,
}

impl Subscription {
    /// Returns once messages arrive.
    pub async fn start(
        handle: &Handle,
        subscribe: impl FnOnce(&dyn Data, Callback) -> Watch,
    ) -> Result<Self> {
        // The driver delivers these apart from ordinary messages.
        if handle.key.starts_with("__keyspace@") || handle.key.starts_with("__keyevent@") {
            let problem = "keyspace notifications cannot be subscribed to";
            return Err(Error::unsupported(&**handle, problem));
        }
        let inbox = Arc::<Inbox>::default();
        let callback = inbox.clone();
        let watch = subscribe(
            handle.store()?,
            Arc::new(move |signal| callback.hear(signal)),
        );
        let limit = handle.engine.timing.response_timeout;
        let confirmed = timeout(limit, poll_fn(|context| inbox.poll_start(context))).await;
        let overdue = |_| {
            Err(inbox
                .take_refusal()
                .unwrap_or_else(|| Failure::timed_out(limit)))
        };
        (confirmed.unwrap_or_else(overdue)).map_err(|failure| failure.to_error(&**handle))?;
        let background = handle.engine.background.clone();
        Ok(Self {
            stopped: async move { background.stopped().await }.boxed().fuse(),
            _watch: watch,
            handle: handle.clone(),
            inbox,
        })
    }

    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Message>>> {
        let _ = self.stopped.poll_unpin(context);
        let missed = |failure: Failure| {
            failure.to_error(format_args!("{} may have missed messages", *self.handle))
        };
        match self.inbox.pop(context) {
            Some(item) => Poll::Ready(Some(item.map_err(missed))),
            None if self.handle.engine.has_stopped() => Poll::Ready(None),
            None => Poll::Pending,
        }
    }
}
