//! One window of grants for both sides. The test in `latch.rs` runs these.

use std::time::{Duration, Instant};

use ferrisson::{RRateLimiter, RateDecision, RateType};

use super::LONG;
use crate::fleet::{Fleet, LONG_LEASE, soon};

const KIND: &str = "rateLimiter";

async fn with_rate(fleet: &Fleet, name: &str, kind: RateType, interval: Duration) -> RRateLimiter {
    let limiter = fleet.rust.get_rate_limiter(name);
    assert!(limiter.try_set_rate(kind, 10, interval).await.unwrap());
    limiter
}

pub async fn each_side_reads_and_keeps_the_settings_of_the_other(fleet: &mut Fleet) {
    for (kind, word) in [
        (RateType::Overall, "OVERALL"),
        (RateType::PerClient, "PER_CLIENT"),
    ] {
        let name = &format!("set-by-rust-{word}");
        with_rate(fleet, name, kind, LONG_LEASE).await;
        assert!(
            !fleet
                .java
                .get::<bool>(&[KIND, "trySetRate", name, word, "7", "1500"])
        );
        let config: String = fleet.java.get(&[KIND, "getConfig", name]);
        assert_eq!(config, format!("{word} 10 {LONG}"));

        let name = &format!("set-by-java-{word}");
        let limiter = fleet.rust.get_rate_limiter(name);
        assert!(
            fleet
                .java
                .get::<bool>(&[KIND, "trySetRate", name, word, "7", "1500"])
        );
        assert!(!limiter.try_set_rate(kind, 10, LONG_LEASE).await.unwrap());
        let config = limiter.get_config().await.unwrap().unwrap();
        let found = (config.rate_type, config.rate, config.interval.as_millis());
        assert_eq!(found, (kind, 7, 1500));
    }
}

pub async fn an_overall_rate_is_one_budget(fleet: &mut Fleet) {
    let name = "overall";
    let limiter = with_rate(fleet, name, RateType::Overall, LONG_LEASE).await;
    let java = &mut fleet.java;
    limiter.acquire(3).await.unwrap();
    java.run(&[KIND, "acquire", name, "4"]);
    assert_eq!(limiter.available_permits().await.unwrap(), 3);
    assert!(!limiter.try_acquire(4, Duration::ZERO).await.unwrap());
    limiter.acquire(2).await.unwrap();
    assert_eq!(java.get::<u64>(&[KIND, "availablePermits", name]), 1);
    assert!(!java.get::<bool>(&[KIND, "tryAcquire", name, "2"]));
}

/// Each takes the whole rate, so it must read the size of the other's grant, and wait it out.
pub async fn each_side_gets_back_the_old_grants_of_the_other(fleet: &mut Fleet) {
    let (name, interval) = ("window", Duration::from_millis(300));
    let limiter = with_rate(fleet, name, RateType::Overall, interval).await;
    let began = Instant::now();
    limiter.acquire(10).await.unwrap();
    fleet.java.run(&[KIND, "acquire", name, "10"]);
    soon("Java's grant returns", limiter.acquire(10))
        .await
        .unwrap();
    let rounding = Duration::from_millis(5);
    assert!(began.elapsed() + rounding >= 2 * interval);
}

pub async fn a_rate_per_client_is_a_budget_for_each(fleet: &mut Fleet) {
    let name = "per-client";
    let limiter = with_rate(fleet, name, RateType::PerClient, LONG_LEASE).await;
    assert!(limiter.try_acquire(10, Duration::ZERO).await.unwrap());
    assert!(fleet.java.get::<bool>(&[KIND, "tryAcquire", name, "10"]));
    assert!(!limiter.try_acquire(1, Duration::ZERO).await.unwrap());
    assert!(!fleet.java.get::<bool>(&[KIND, "tryAcquire", name, "1"]));
}

pub async fn java_follows_an_update_and_each_side_releases(fleet: &mut Fleet) {
    let (name, kind) = ("updated", RateType::Overall);
    let limiter = with_rate(fleet, name, kind, LONG_LEASE).await;
    let java = &mut fleet.java;
    java.run(&[KIND, "acquire", name, "10"]);
    assert!(limiter.update_rate(kind, 5, LONG_LEASE).await.unwrap());
    assert!(!java.get::<bool>(&[KIND, "tryAcquire", name, "1"]));
    limiter.release(7).await.unwrap();
    assert_eq!(java.get::<u64>(&[KIND, "availablePermits", name]), 2);
    java.run(&[KIND, "release", name, "1"]);
    assert_eq!(limiter.available_permits().await.unwrap(), 3);

    // Java reads the size of the grant that Rust has made smaller.
    let brief = Duration::from_millis(100);
    assert!(limiter.update_rate(kind, 5, brief).await.unwrap());
    java.run(&[KIND, "acquire", name, "5"]);
}

pub async fn java_shares_and_keeps_alive_a_limiter_that_one_call_has_made(fleet: &mut Fleet) {
    let name = "for-one-user";
    let limiter = fleet.rust.get_rate_limiter(name);
    let take = async || {
        limiter
            .try_acquire_with_rate(1, 2, LONG_LEASE)
            .await
            .unwrap()
    };
    assert_eq!(take().await, RateDecision::Granted);
    assert!(limiter.clear_expire().await.unwrap());
    assert!(fleet.java.get::<bool>(&[KIND, "tryAcquire", name, "1"]));
    assert!(fleet.java.get::<i64>(&[KIND, "remainTimeToLive", name]) > 0);
    assert_ne!(take().await, RateDecision::Granted);
}
