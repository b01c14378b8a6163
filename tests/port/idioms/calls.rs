//! Work that runs to its end, jobs and duplicate guards.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use ferrisson::{Client, Error, LossReason, Result, blocking};
use futures_util::FutureExt;
use harness::eventually;
use harness::proxy::Proxy;
use harness::wait::{begun, soon};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::data::{BRIEF, LONG};
use crate::redis_server::RedisServer;

const NOW: Duration = Duration::ZERO;

#[tokio::test(start_paused = true)]
async fn work_outlives_its_lease_and_says_so() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let lock = client.get_lock("account");
    let done = lock
        .try_run_to_end(NOW, Some(BRIEF), sleep(LONG).map(|()| 7))
        .await?
        .unwrap();
    assert_eq!((done.value, done.lost), (7, Some(LossReason::Expired)));
    let done = lock
        .run_to_end(async { client.memory().unwrap().lose("account") })
        .await?;
    assert_eq!((done.value, done.lost), (true, Some(LossReason::Removed)));

    let nested = lock
        .run_to_end(async {
            lock.run_to_end(sleep(LONG * 9).then(|()| lock.hold_count()))
                .await
        })
        .await?;
    assert!(nested.was_held() && nested.value?.value? == 2);
    let guard = lock.acquire().await?;
    assert!(
        lock.try_run_to_end(BRIEF, None, async { panic!("it is busy") })
            .await?
            .is_none()
    );
    guard.unlock().await
}

#[tokio::test]
async fn a_lock_that_was_deleted_behind_the_work_is_not_reported_as_held() -> Result<()> {
    let server = RedisServer::start();
    let lock = Client::connect(server.url()).await?.get_lock("account");
    let done = lock
        .run_to_end(async { server.insist::<u32>(&["DEL", "account"]) })
        .await?;
    assert_eq!((done.value, done.lost), (1, Some(LossReason::Removed)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn every_exit_releases() -> Result<()> {
    let lock = Client::connect("memory://").await?.get_lock("account");
    drop(begun(lock.run_to_end(pending::<()>())).await);
    assert!(!lock.is_locked().await?);
    for work in [
        lock.run_to_end(async { panic!("on purpose") }).boxed(),
        lock.spawn_to_end(async { panic!("on purpose") }).boxed(),
    ] {
        let outcome: Result<Result<ferrisson::Completed<()>>, _> =
            AssertUnwindSafe(work).catch_unwind().await;
        assert!(outcome.is_err() && !lock.is_locked().await?);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn spawned_work_re_enters_and_keeps_the_lock_after_its_caller_has_gone() -> Result<()> {
    let lock = Client::connect("memory://").await?.get_lock("account");
    let ((go_on, told), (report, reported), inner) =
        (oneshot::channel(), oneshot::channel(), lock.clone());
    let work = async move {
        told.await.unwrap();
        report
            .send(inner.run_to_end(inner.hold_count()).await.unwrap())
            .unwrap();
    };
    let caller = lock.run_to_end(lock.spawn_to_end(work));
    assert!(tokio::time::timeout(BRIEF, caller).await.is_err());
    assert!(!lock.try_lock_for(LONG).await?);
    go_on.send(()).unwrap();
    assert_eq!(soon(reported).await.unwrap().value?, 2);
    eventually!(!lock.is_locked().await?);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_would_wait_for_its_own_block_fails() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let (lock, sides) = (client.get_lock("a"), client.get_read_write_lock("b"));
    let (read, write, both) = (
        sides.read_lock(),
        sides.write_lock(),
        client.get_multi_lock([lock.clone(), client.get_lock("c")]),
    );
    for (outer, inner) in [
        (&lock, &lock),
        (&write, &read),
        (&read, &write),
        (&both, &lock),
        (&lock, &both),
    ] {
        let outcome = soon(outer.with_lock(inner.acquire())).await?;
        assert!(
            matches!(outcome, Err(Error::WouldDeadlock { .. })),
            "{outer:?}, {inner:?}: {outcome:?}"
        );
        assert!(outer.with_lock(inner.try_acquire(BRIEF)).await??.is_none());
    }
    read.with_lock(read.acquire()).await??.unlock().await?;
    let (block, guard) = tokio::join!(lock.with_lock(sleep(BRIEF)), lock.acquire());
    block.and(guard?.unlock().await)
}

#[tokio::test(start_paused = true)]
async fn a_job_holds_for_at_least_and_at_most_its_times() -> Result<()> {
    let lock = Client::connect("memory://").await?.get_lock("digest");
    let run = |time| lock.try_run_job(LONG, LONG * 5, sleep(time));
    for is_dropped in [false, true] {
        let patience = if is_dropped { LONG / 4 } else { LONG };
        let start = tokio::time::Instant::now();
        let job = tokio::time::timeout(patience, run(LONG / 2)).await;
        assert_eq!(job.is_err(), is_dropped);
        tokio::time::sleep_until(start + LONG - BRIEF).await;
        assert!(run(NOW).await?.is_none());
        sleep(BRIEF * 2).await;
    }
    assert!(run(LONG * 2).await?.unwrap().was_held() && !lock.is_locked().await?);
    assert_eq!(
        run(LONG * 6).await?.unwrap().lost,
        Some(LossReason::Expired)
    );
    assert!(matches!(
        lock.try_run_job(LONG, BRIEF, async {}).await,
        Err(Error::InvalidArgument { .. })
    ));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_mark_refuses_repeats_and_is_given_back_only_by_its_own_request() -> Result<()> {
    let guard = Client::connect("memory://")
        .await?
        .get_duplicate_guard("submit");
    assert_eq!(
        guard
            .try_run(LONG, async { Err::<(), _>("declined") })
            .await?,
        Some(Err("declined"))
    );
    let first = guard.try_mark(LONG).await?.unwrap();
    assert_eq!(guard.try_run(LONG, async { Ok::<_, ()>(1) }).await?, None);
    sleep(LONG).await;
    assert_eq!(
        guard.try_run(LONG, async { Ok::<_, ()>(2) }).await?,
        Some(Ok(2))
    );
    assert!(!first.give_back().await? && guard.try_mark(LONG).await?.is_none());
    Ok(())
}

#[tokio::test]
async fn a_request_whose_reply_is_lost_is_not_its_own_repeat() -> Result<()> {
    let server = RedisServer::start();
    let proxy = Proxy::start(&[server.address()]);
    let guard = Client::connect(format!("redis://{}", proxy.addresses()[0]))
        .await?
        .get_duplicate_guard("submit");
    assert!(guard.try_mark(LONG).await?.unwrap().give_back().await?);
    proxy.drop_reply_after(0);
    assert!(guard.try_mark(LONG).await?.is_some() && !proxy.is_about_to_drop());
    assert!(server.insist::<i64>(&["INCR", "submit"]) > 1);
    Ok(())
}

#[test]
fn the_blocking_forms_do_the_same() -> Result<()> {
    let client = blocking::Client::connect("memory://")?;
    let (lock, memory) = (client.get_lock("account"), client.memory().unwrap());
    assert_eq!(
        lock.run_to_end(|| memory.lose("account"))?.lost,
        Some(LossReason::Removed)
    );
    let done = lock.try_run_to_end(NOW, Some(BRIEF), || std::thread::sleep(BRIEF * 2))?;
    assert_eq!(done.unwrap().lost, Some(LossReason::Expired));
    let done = lock.run_to_end(|| lock.acquire())?;
    assert!(done.was_held() && matches!(done.value, Err(Error::WouldDeadlock { .. })));
    assert!(
        lock.try_run_job(LONG, LONG, || ())?.is_some()
            && lock.try_run_job(LONG, LONG, || ())?.is_none()
    );

    let guard = client.get_duplicate_guard("submit");
    assert_eq!(
        [Err(1), Ok(2), Ok(3)].map(|it| guard.try_run(LONG, || it).unwrap()),
        [Some(Err(1)), Some(Ok(2)), None]
    );
    let election = client.get_leader_election("scheduler");
    let leadership = election.campaign("a")?;
    assert_eq!(
        (election.leader()?.unwrap(), leadership.lost_within(BRIEF)),
        ("a".into(), None)
    );
    leadership.resign()
}

#[tokio::test(start_paused = true)]
async fn abandoned_work_does_not_enter_a_hold_that_its_caller_takes_later() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let (outer, inner) = (client.get_lock("a"), client.get_lock("b"));
    let ((report, mut reported), nested) = (oneshot::channel(), inner.clone());
    let work = async move {
        sleep(BRIEF * 2).await;
        nested.run_to_end(async { report.send(()) }).await
    };
    assert!(
        tokio::time::timeout(BRIEF, outer.spawn_to_end(work))
            .await
            .is_err()
    );
    inner.lock().await?;
    sleep(LONG).await;
    assert!(reported.try_recv().is_err());
    inner.unlock().await?;
    soon(reported).await.unwrap();
    Ok(())
}

#[test]
fn blocking_work_that_takes_its_lost_lock_anew_was_not_held() -> Result<()> {
    let lock = blocking::Client::connect("memory://")?.get_lock("account");
    let done = lock.try_run_to_end(NOW, Some(BRIEF), || {
        lock.current_hold().map(|it| it.blocking_lost_within(LONG));
        lock.run_to_end(|| lock.try_acquire(Duration::MAX).map(drop))
    });
    let done = done?.unwrap();
    assert_eq!(done.lost, Some(LossReason::Expired));
    assert!(matches!(
        done.value?.value,
        Err(Error::WouldDeadlock { .. })
    ));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_reader_finds_a_multi_lock_with_its_write_lock_busy() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let sides = client.get_read_write_lock("b");
    let both = client.get_multi_lock([client.get_lock("a"), sides.write_lock()]);
    sides.read_lock().lock().await?;
    assert!(!both.try_lock().await?);
    sides.read_lock().unlock().await
}

#[tokio::test]
async fn a_waiter_keeps_its_limiter_alive() -> Result<()> {
    let (server, second) = (RedisServer::start(), Duration::from_secs(1));
    for url in [server.url(), "memory://".into()] {
        let limiter = Client::connect(url).await?.get_rate_limiter("mails");
        limiter
            .try_set_rate_with_keep_alive(ferrisson::RateType::Overall, 1, second, second)
            .await?;
        limiter.acquire(1).await?;
        soon(limiter.acquire(1)).await?;
    }
    Ok(())
}
