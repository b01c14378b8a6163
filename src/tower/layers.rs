//! The layers that lock, refuse repeats and limit rates.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tower_layer::Layer;

use super::guard::{Common, GuardService, OfBorrowed, Refusal, Rule};
use crate::Client;

/// Runs each request under the lock of its name, as [`RLock::try_spawn_to_end`](crate::RLock::try_spawn_to_end) does. So neither
/// a hang-up nor the end of a lease stops the handler, and its own calls on that lock re-enter.
pub struct LockLayer<Request, Response> {
    common: Arc<Common<Request, Response>>,
    wait: Duration,
    lease: Option<Duration>,
}

/// Refuses a request while an earlier one of its name has left a [mark](crate::DuplicateGuard). The handler runs to its end,
/// even if its client hangs up.
pub struct DuplicateLayer<Request, Response> {
    common: Arc<Common<Request, Response>>,
    ttl: Duration,
    has_failed: OfBorrowed<Response, bool>,
}

/// Limits the requests of each name, as [`RRateLimiter::try_acquire_with_rate`](crate::RRateLimiter::try_acquire_with_rate) does.
/// The keys of a name that falls silent expire.
pub struct RateLimitLayer<Request, Response> {
    common: Arc<Common<Request, Response>>,
    rate: u32,
    interval: Duration,
}

impl<Request, Response> LockLayer<Request, Response> {
    /// It refuses at once if the lock is busy, and the watchdog keeps the lock.
    pub fn new(
        client: &Client,
        name: impl Fn(&Request) -> Option<String> + Send + Sync + 'static,
        refuse: impl Fn(Refusal) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self {
            common: Common::new(client, name, refuse),
            wait: Duration::ZERO,
            lease: None,
        }
    }

    /// How long a request waits for its lock.
    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Holds the lock for this long at most.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self {
            lease: Some(lease),
            ..self
        }
    }
}

impl<Request, Response> DuplicateLayer<Request, Response> {
    /// A mark lasts for `ttl`. It is given back if the inner service gives an error.
    pub fn new(
        client: &Client,
        ttl: Duration,
        name: impl Fn(&Request) -> Option<String> + Send + Sync + 'static,
        refuse: impl Fn(Refusal) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self {
            common: Common::new(client, name, refuse),
            has_failed: Arc::new(|_| false),
            ttl,
        }
    }

    /// Also gives the mark back after such a response, for example one with a status of 500.
    #[must_use]
    pub fn give_back_if(
        self,
        has_failed: impl Fn(&Response) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            has_failed: Arc::new(has_failed),
            ..self
        }
    }
}

impl<Request, Response> RateLimitLayer<Request, Response> {
    /// Lets `rate` requests of a name through in any `interval`, in all processes together.
    pub fn new(
        client: &Client,
        rate: u32,
        interval: Duration,
        name: impl Fn(&Request) -> Option<String> + Send + Sync + 'static,
        refuse: impl Fn(Refusal) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self {
            common: Common::new(client, name, refuse),
            rate,
            interval,
        }
    }
}

/// A derived `Clone` would demand it of requests and responses.
macro_rules! layers {
    ($($layer:ident => $rule:ident { $($setting:ident),+ };)+) => {
        $(
            impl<S, Request, Response> Layer<S> for $layer<Request, Response> {
                type Service = GuardService<S, Request, Response>;

                fn layer(&self, inner: S) -> Self::Service {
                    self.common.service(inner, Rule::$rule { $($setting: Clone::clone(&self.$setting)),+ })
                }
            }

            impl<Request, Response> Clone for $layer<Request, Response> {
                fn clone(&self) -> Self {
                    Self { common: self.common.clone(), $($setting: Clone::clone(&self.$setting)),+ }
                }
            }

            impl<Request, Response> fmt::Debug for $layer<Request, Response> {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.debug_struct(stringify!($layer)).finish_non_exhaustive()
                }
            }
        )+
    };
}

layers! {
    LockLayer => Lock { wait, lease };
    DuplicateLayer => Once { ttl, has_failed };
    RateLimitLayer => Rate { rate, interval };
}
