//! The blocking API: threads are owners, wherever they run.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ferrisson::blocking::{Client, LockGuard, RLock};
use ferrisson::{Config, Error, LossReason, RateType, Result};
use harness::redis_server::RedisServer;

use crate::data::{LONG, PATIENCE};

const BRIEF: Duration = Duration::from_millis(100);

fn on_both(test: fn(Client) -> Result<()>) -> Result<()> {
    let server = RedisServer::start();
    let config = |url| Config::new(url).lock_watchdog_timeout(LONG);
    let mut urls = [server.url(), "memory://".to_owned()].into_iter();
    urls.try_for_each(|url| test(Client::with_config(config(url))?))
}

fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn is_free(lock: &RLock) -> Result<bool> {
    let guard = lock.try_acquire(Duration::ZERO)?;
    guard.map_or(Ok(false), |guard| guard.unlock().map(|()| true))
}

#[test]
fn a_thread_re_enters_and_others_stay_out() -> Result<()> {
    on_both(|client| {
        let lock = client.get_fenced_lock("orders");
        lock.lock()?;
        assert!(lock.try_lock()? && lock.is_held_by_current_thread()?);
        assert_eq!(
            lock.with_lock(|| lock.with_lock(|| lock.hold_count()))???,
            4
        );
        assert!(lock.current_hold().unwrap().token().is_some());
        assert!(!elsewhere(|| lock.try_lock_for(BRIEF))?);
        assert!(matches!(
            elsewhere(|| lock.unlock()),
            Err(Error::NotHeld { .. })
        ));
        lock.unlock()?;
        lock.unlock()?;
        assert!(is_free(&lock)?);
        Ok(())
    })
}

#[test]
fn a_closure_shares_the_holds_of_its_thread() -> Result<()> {
    let client = Client::connect("memory://")?;
    let (outer, inner) = (client.get_lock("outer"), client.get_lock("inner"));
    outer.with_lock(|| inner.lock())??;
    assert!(!is_free(&inner)?);
    outer.with_lock(|| inner.unlock())?
}

#[test]
fn a_thread_local_may_unlock_in_its_destructor() -> Result<()> {
    struct Keeper(Cell<Option<LockGuard>>);
    impl Drop for Keeper {
        fn drop(&mut self) {
            self.0.take().unwrap().release_after(LONG).unwrap();
        }
    }
    thread_local!(static KEEPER: Keeper = const { Keeper(Cell::new(None)) });

    on_both(|client| {
        let lock = client.get_lock("orders");
        elsewhere(|| KEEPER.with(|keeper| lock.acquire().map(|it| keeper.0.set(Some(it)))))?;
        assert!(client.held_locks().is_empty() && !is_free(&lock)?);
        Ok(())
    })
}

#[test]
fn threads_lose_no_update() -> Result<()> {
    on_both(|client| {
        let (lock, count) = (client.get_lock("orders"), AtomicU32::new(0));
        let raise = || {
            let seen = count.load(SeqCst);
            thread::yield_now();
            count.store(seen + 1, SeqCst);
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..25).for_each(|_| lock.with_lock(raise).unwrap()));
            }
        });
        assert_eq!(count.into_inner(), 100);
        Ok(())
    })
}

#[test]
fn a_thread_that_exits_releases_all_but_its_leases() -> Result<()> {
    on_both(|client| {
        let (renewed, leased) = (client.get_lock("renewed"), client.get_lock("leased"));
        elsewhere(|| {
            renewed
                .lock()
                .and(renewed.lock())
                .and(leased.lock_with_lease(LONG))
        })?;
        assert!(renewed.try_lock_for(PATIENCE)? && !is_free(&leased)?);
        renewed.unlock()
    })
}

#[test]
fn a_closure_that_panics_or_outlasts_its_lease_lets_go() -> Result<()> {
    on_both(|client| {
        let lock = client.get_lock("orders");
        assert!(
            catch_unwind(AssertUnwindSafe(
                || lock.with_lock(|| panic!("the work failed"))
            ))
            .is_err()
        );
        let overlong = lock.try_with_lock(PATIENCE, Some(BRIEF), || thread::sleep(BRIEF));
        assert!(matches!(overlong, Err(Error::Lost { .. })), "{overlong:?}");
        let guard = lock.acquire_with_lease(BRIEF)?;
        assert_eq!(guard.lost_within(PATIENCE), Some(LossReason::Expired));
        assert_eq!(lock.acquire()?.lost_within(BRIEF), None);
        Ok(())
    })
}

#[test]
fn the_family_blocks_too() -> Result<()> {
    on_both(|client| {
        let sides = client.get_read_write_lock("sides");
        let all = client.get_multi_lock([sides.write_lock(), client.get_fair_lock("fair")]);
        all.with_lock(|| sides.read_lock().with_lock(|| ()))??;

        let (latch, semaphore) = (
            client.get_count_down_latch("latch"),
            client.get_semaphore("plain"),
        );
        latch.try_set_count(1)?;
        thread::scope(|scope| {
            scope.spawn(|| {
                semaphore
                    .acquire(2)
                    .and_then(|()| latch.count_down())
                    .unwrap()
            });
            semaphore.release(2).and_then(|()| latch.wait())
        })?;

        let permits = client.get_permit_expirable_semaphore("expirable");
        permits.set_permits(1)?;
        let guard = permits.acquire_guard(1)?;
        assert!(guard.is_held() && permits.try_acquire(BRIEF)?.is_none());
        guard.release()?;

        let limiter = client.get_rate_limiter("limiter");
        limiter.set_rate(RateType::Overall, 1, LONG)?;
        assert!(limiter.try_acquire(1, BRIEF)? && !limiter.try_acquire(1, BRIEF)?);
        assert!(limiter.update_rate(RateType::Overall, 2, LONG)? && limiter.expire(LONG)?);
        assert_eq!(
            limiter.try_acquire_with_rate(1, 1, LONG)?,
            ferrisson::RateDecision::Granted
        );
        client.shutdown();
        assert!(matches!(client.ping(), Err(Error::Closed { .. })));
        Ok(())
    })
}

/// On one thread, where nothing else can run meanwhile.
#[tokio::test]
async fn async_code_is_blocked_and_its_tasks_are_one_owner() -> Result<()> {
    let server = RedisServer::start();
    for url in [server.url(), "memory://".to_owned()] {
        let lock = Client::connect(url)?.get_lock("orders");
        // More calls than a task's budget allows for.
        for _ in 0..150 {
            lock.with_lock(|| ())?;
        }
        let _expiring = lock.acquire_with_lease(BRIEF)?;
        lock.lock()?;
        let (same, other) = (lock.clone(), lock.clone());
        assert!(
            !tokio::task::spawn_blocking(move || other.try_lock())
                .await
                .unwrap()?
        );
        tokio::spawn(async move { same.unlock() }).await.unwrap()?;
        let runtime = tokio::runtime::Handle::current().id();
        assert_eq!(
            lock.with_lock(|| tokio::runtime::Handle::current().id())?,
            runtime
        );
    }
    Ok(())
}
