//! The service that the layers for locks, repeats and rates have in common.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use tower_service::Service;

use crate::owner::detached;
use crate::{Client, Error, RateDecision, Result};

/// Why a layer has not passed a request on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// The lock stayed busy.
    Busy,
    /// It repeats an earlier request.
    Duplicate,
    /// It is over the rate, until this much later.
    RateLimited(Duration),
    /// The layer's own call failed, as in an outage.
    Failed(Error),
}

impl Refusal {
    /// The usual HTTP status: 409 for a busy lock or a repeat, 429 for the rate, 400 for a name that is too long, and else 503.
    pub fn status_code(&self) -> u16 {
        match self {
            Self::Busy | Self::Duplicate => 409,
            Self::RateLimited(_) => 429,
            Self::Failed(Error::InvalidArgument { .. }) => 400,
            Self::Failed(_) => 503,
        }
    }

    /// The value of the header `Retry-After`, in seconds and rounded up, for a request that is over the rate.
    pub fn retry_after(&self) -> Option<u64> {
        match self {
            Self::RateLimited(time) => Some(time.as_secs() + u64::from(time.subsec_nanos() > 0)),
            _ => None,
        }
    }
}

pub(super) type OfBorrowed<A, T> = Arc<dyn Fn(&A) -> T + Send + Sync>;

pub(super) enum Rule<Response> {
    Lock {
        wait: Duration,
        lease: Option<Duration>,
    },
    Once {
        ttl: Duration,
        has_failed: OfBorrowed<Response, bool>,
    },
    Rate {
        rate: u32,
        interval: Duration,
    },
}

/// What every layer is given.
pub(super) struct Common<Request, Response> {
    client: Client,
    name: OfBorrowed<Request, Option<String>>,
    refuse: Arc<dyn Fn(Refusal) -> Response + Send + Sync>,
}

impl<Request, Response> Common<Request, Response> {
    pub fn new(
        client: &Client,
        name: impl Fn(&Request) -> Option<String> + Send + Sync + 'static,
        refuse: impl Fn(Refusal) -> Response + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            client: client.clone(),
            name: Arc::new(name),
            refuse: Arc::new(refuse),
        })
    }

    pub fn service<S>(
        self: &Arc<Self>,
        inner: S,
        rule: Rule<Response>,
    ) -> GuardService<S, Request, Response> {
        GuardService {
            inner,
            common: self.clone(),
            rule: Arc::new(rule),
        }
    }
}

/// The service of a [`LockLayer`](super::LockLayer), a [`DuplicateLayer`](super::DuplicateLayer) or a
/// [`RateLimitLayer`](super::RateLimitLayer).
pub struct GuardService<S, Request, Response> {
    inner: S,
    common: Arc<Common<Request, Response>>,
    rule: Arc<Rule<Response>>,
}

impl<S, Request, Response> Service<Request> for GuardService<S, Request, Response>
where
    S: Service<Request, Response = Response, Error: Send, Future: Send> + Clone + Send + 'static,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let (common, rule, name) = (
            self.common.clone(),
            self.rule.clone(),
            (self.common.name)(&request),
        );
        // The request goes to the service that was found ready, and not to its clone.
        let clone = self.inner.clone();
        let mut ready = mem::replace(&mut self.inner, clone);
        let work = async move { ready.call(request).await };
        let Some(name) = name else {
            return Box::pin(work);
        };
        Box::pin(async move {
            let outcome = rule.apply(&common.client, name, work).await;
            (outcome.unwrap_or_else(|error| Err(Refusal::Failed(error))))
                .unwrap_or_else(|why| Ok((common.refuse)(why)))
        })
    }
}

impl<Response: Send + 'static> Rule<Response> {
    async fn apply<E: Send + 'static>(
        &self,
        client: &Client,
        name: String,
        work: impl Future<Output = Result<Response, E>> + Send + 'static,
    ) -> Result<Result<Result<Response, E>, Refusal>> {
        Ok(match self {
            Self::Lock { wait, lease } => {
                let completed = client
                    .get_lock(name)
                    .try_spawn_to_end(*wait, *lease, work)
                    .await?;
                completed.map(|it| it.value).ok_or(Refusal::Busy)
            }
            Self::Once { ttl, has_failed } => {
                let (guard, ttl, has_failed) =
                    (client.get_duplicate_guard(name), *ttl, has_failed.clone());
                let once = async move {
                    let Some(mark) = guard.try_mark(ttl).await? else {
                        return Ok(Err(Refusal::Duplicate));
                    };
                    let outcome = work.await;
                    if outcome
                        .as_ref()
                        .map_or(true, |response| has_failed(response))
                    {
                        mark.give_back_or_log().await;
                    }
                    Ok::<_, Error>(Ok(outcome))
                };
                detached(once).await??
            }
            Self::Rate { rate, interval } => match client
                .get_rate_limiter(name)
                .try_acquire_with_rate(1, *rate, *interval)
                .await?
            {
                RateDecision::Granted => Ok(work.await),
                RateDecision::RetryAfter(time) => Err(Refusal::RateLimited(time)),
            },
        })
    }
}

impl<S: Clone, Request, Response> Clone for GuardService<S, Request, Response> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            common: self.common.clone(),
            rule: self.rule.clone(),
        }
    }
}

impl<S: fmt::Debug, Request, Response> fmt::Debug for GuardService<S, Request, Response> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GuardService").field(&self.inner).finish()
    }
}
