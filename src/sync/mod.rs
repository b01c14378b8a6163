//! The synchronizers: objects that are a count, and have no owners.

mod latch;
mod permits;
mod rate_limiter;
mod semaphore;

pub use latch::RCountDownLatch;
pub use permits::{PermitGuard, RPermitExpirableSemaphore};
pub use rate_limiter::{RRateLimiter, RateDecision, RateLimiterConfig};
pub use semaphore::{RSemaphore, SemaphoreGuard};
