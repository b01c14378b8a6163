//! The same kinds, looks at locks, losses and scopes, in code with no runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrisson::blocking::{Client, RedLock, scope};
use ferrisson::codec::LongCodec;
use ferrisson::{Error, Result};
use harness::redis_server::RedisServer;
use harness::timing::{GLANCE, PATIENCE};

#[test]
fn it_has_every_kind_of_lock_and_can_look_at_them() -> Result<()> {
    let server = RedisServer::start();
    for url in ["memory://", &server.url()] {
        let client = Client::connect(url)?;
        let _spin = client.get_spin_lock("a:spin").acquire()?;
        let fair = client.get_non_reentrant_fair_lock("a:fair");
        fair.lock()?;
        assert!(matches!(fair.lock(), Err(Error::WouldDeadlock { .. })));
        assert!(client.lock_status("a:spin")?.is_locked());
        assert_eq!(client.list_locks("a:*")?.len(), 2);
        fair.unlock()?;

        let _group = client
            .get_group_lock("seats", LongCodec, [1_i64, 2])?
            .acquire()?;
        assert!(
            !client
                .get_group_lock("seats", LongCodec, [2_i64, 3])?
                .try_lock()?
        );
        let fenced = client.get_fenced_lock("ledger");
        let token = fenced.acquire()?.token().unwrap();
        assert_eq!(fenced.get_token()?, Some(token));
    }
    let quorum = RedLock::connect(["memory://"; 3])?;
    assert!(quorum.get_spin_lock("orders").try_lock()?);
    Ok(())
}

#[test]
fn it_can_wait_for_the_loss_of_a_permit_or_a_hold() -> Result<()> {
    let client = Client::connect("memory://")?;
    let semaphore = client.get_permit_expirable_semaphore("exports");
    semaphore.try_set_permits(1)?;
    let (permit, lock) = (semaphore.acquire_guard(1)?, client.get_lock("orders"));
    lock.lock()?;
    let hold = lock.current_hold().unwrap();
    assert_eq!(permit.lost_within(GLANCE), None);
    assert_eq!(hold.blocking_lost_within(GLANCE)?, None);

    let memory = client.memory().unwrap();
    assert!(memory.lose("exports") && memory.lose("orders"));
    assert!(permit.lost_within(PATIENCE).is_some());
    assert!(hold.blocking_lost_within(PATIENCE)?.is_some());
    Ok(())
}

#[test]
fn a_scope_re_enters_and_releases_what_it_leaves() -> Result<()> {
    let client = Client::connect("memory://")?;
    let (outer, inner) = (client.get_lock("outer"), client.get_lock("inner"));
    outer.lock()?;
    assert!(scope(|| Ok::<_, Error>(
        outer.try_lock()? && inner.try_lock()?
    ))?);
    assert!(!inner.is_locked()?);

    let panics = || scope(|| inner.lock().map(|()| panic!("the job fails")));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert!(!inner.is_locked()?);
    assert_eq!(outer.hold_count()?, 1);
    outer.unlock()
}
