//! A look at the deployment, for operators.

use std::time::Duration;

use super::Client;
use crate::backend::RateType;
use crate::data::codec::LongCodec;
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::lock::RLock;

const PINGS: usize = 5;

impl Client {
    /// Asks the servers about themselves, tries each kind of object under a name of its own, and says what that means for locks.
    /// It is what `ferrisson doctor` prints.
    ///
    /// # Errors
    ///
    /// As for [`ping`](Self::ping).
    pub async fn diagnose(&self) -> Result<Vec<Finding>> {
        let (round_trip, name) = (
            self.round_trip().await?,
            format!("ferrisson-doctor:{}", self.id()),
        );
        let found = self
            .engine
            .backend
            .findings(self.get_lock(&name).key())
            .await;
        let mut findings = found.map_err(|failure| failure.to_error(&self.engine.site.url))?;
        findings.push(round_trip);
        findings.extend(self.try_objects(&name).await);
        Ok(findings)
    }

    async fn round_trip(&self) -> Result<Finding> {
        let (clock, mut times) = (&self.engine.background, [Duration::ZERO; PINGS]);
        for time in &mut times {
            let start = clock.now();
            self.ping().await?;
            *time = clock.now() - start;
        }
        times.sort();
        let (median, limit) = (times[PINGS / 2], self.engine.timing.renewal_timeout());
        let fact = format!(
            "{:.2} ms. A lock and an unlock take one each.",
            median.as_secs_f64() * 1e3
        );
        // Connecting takes four in one step.
        Ok(match median * 8 < limit {
            true => Finding::fine("round trip", fact),
            false => Finding::warning(
                "round trip",
                format!("{fact} That is close to the timeout of {limit:?}, so raise that."),
            ),
        })
    }

    async fn try_objects(&self, name: &str) -> Vec<Finding> {
        let cycle = async |lock: RLock| {
            lock.try_with_lock(Duration::ZERO, None, async {})
                .await
                .map(drop)
        };
        if let Err(error) = cycle(self.get_lock(name)).await {
            let mut message = error.to_string();
            if message.contains("NOPERM") && message.contains("key") {
                message += ". If it may use only some names, give their beginning to --name-prefix";
            }
            return vec![Finding::new(Severity::Problem, "locks", message)];
        }
        let (semaphore, limiter) = (
            self.get_semaphore(format!("{name}:1")),
            self.get_rate_limiter(format!("{name}:2")),
        );
        let (permits, bucket) = (
            self.get_permit_expirable_semaphore(format!("{name}:3")),
            self.get_bucket(format!("{name}:4"), LongCodec),
        );
        let read_write = self.get_read_write_lock(format!("{name}:5"));
        let (now, second) = (Duration::ZERO, Duration::from_secs(1));
        let outcomes: [(&str, Result<()>); 6] = [
            (
                "fair locks",
                cycle(self.get_fair_lock(format!("{name}:6"))).await,
            ),
            (
                "read/write locks",
                cycle(read_write.read_lock())
                    .await
                    .and(cycle(read_write.write_lock()).await),
            ),
            (
                "semaphores",
                semaphore
                    .try_set_permits(1)
                    .await
                    .and(semaphore.try_acquire(1, now).await)
                    .and(semaphore.delete().await.map(drop)),
            ),
            (
                "expirable permits",
                permits
                    .try_set_permits(1)
                    .await
                    .and(permits.try_acquire_with_lease(now, second).await)
                    .and(permits.delete().await.map(drop)),
            ),
            (
                "rate limiters",
                limiter
                    .try_set_rate(RateType::Overall, 1, second)
                    .await
                    .and(limiter.try_acquire(1, now).await)
                    .and(limiter.delete().await.map(drop)),
            ),
            ("buckets", bucket.set_with_ttl(&1, second).await),
        ];
        let (mut working, mut findings) = (vec!["locks"], Vec::new());
        for (objects, outcome) in outcomes {
            match outcome {
                Ok(()) => working.push(objects),
                Err(Error::Unsupported { .. }) => {}
                Err(error) => findings.push(Finding::warning(
                    "permissions",
                    format!("No {objects}: {error}"),
                )),
            }
        }
        findings.insert(
            0,
            Finding::fine(
                "permissions",
                format!("These were tried, and work: {}.", working.join(", ")),
            ),
        );
        findings
    }
}
