//! `with_lock` and `try_with_lock`.

use std::future::pending;

use tokio::sync::oneshot;

use crate::support::*;

async fn a_block_runs_under_the_lock_and_gives_its_value(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let value = a.with_lock(async {
        assert!(a.current_hold().unwrap().is_held());
        assert!(!is_free(&b).await.unwrap());
        42
    });
    assert_eq!(value.await?, 42);
    assert!(a.current_hold().is_none());
    assert!(is_free(&b).await?);
    Ok(())
}

async fn a_block_does_not_run_without_the_lock(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    let guard = a.acquire().await?;
    for (wait, lease) in [(NO_WAIT, None), (GLANCE, Some(LONG))] {
        assert_eq!(b.try_with_lock(wait, lease, section.visit()).await?, None);
    }
    assert!(stays_pending(b.with_lock(section.visit())).await);
    assert_eq!(section.visits(), 0);
    guard.unlock().await?;
    let entered = b.try_with_lock(PATIENCE, None, section.visit()).await?;
    assert_eq!((entered, section.visits()), (Some(()), 1));
    Ok(())
}

async fn blocks_nest(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let nested = a.with_lock(async {
        let inner = a.with_lock(a.try_with_lock(NO_WAIT, None, async { 7 }));
        assert_eq!(inner.await??, Some(7));
        is_free(&b).await
    });
    assert!(!soon(nested).await??);
    assert!(is_free(&b).await?);
    Ok(())
}

async fn a_block_re_enters_the_plain_hold_around_it(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock().await?;
    assert_eq!(soon(a.with_lock(async { 7 })).await?, 7);
    assert_eq!(a.hold_count().await?, 1);
    assert!(!is_free(&b).await?);
    Ok(a.unlock().await?)
}

async fn unlock_cannot_release_the_level_of_a_block(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let block = a.with_lock(async {
        a.lock().await?;
        a.unlock().await?;
        assert_fails!(a.unlock().await, NotHeld);
        is_free(&b).await
    });
    assert!(!soon(block).await??);
    Ok(())
}

async fn a_block_releases_what_its_body_forgot_to_unlock(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    soon(a.with_lock(a.lock())).await??;
    passes_through(&b).await
}

async fn a_block_releases_when_its_body_panics(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let holder =
        tokio::spawn(async move { a.with_lock(async { panic!("the work failed") }).await });
    assert!(holder.await.is_err_and(|error| error.is_panic()));
    passes_through(&b).await
}

async fn a_block_releases_when_it_is_dropped(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for lease in [None, Some(LONG)] {
        let (enter, entered) = oneshot::channel();
        let body = async {
            enter.send(()).unwrap();
            pending::<()>().await
        };
        tokio::select! {
            ended = a.try_with_lock(PATIENCE, lease, body) => panic!("the block gave {ended:?}"),
            entered = entered => entered?,
        }
        passes_through(&b).await?;
    }
    Ok(())
}

async fn a_block_is_stopped_when_its_lease_ends(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let (running, stopped) = oneshot::channel::<()>();
    let body = async move {
        let _running = running;
        pending::<()>().await
    };
    let block = lock.try_with_lock(PATIENCE, Some(BRIEF), body);
    assert_lost!(soon(block).await, Expired);
    assert!(soon(stopped).await.is_err());
    Ok(())
}

async fn a_block_is_stopped_when_its_lock_is_removed(env: Env<Any>) -> Outcome {
    let lock = env.lock(brisk).await;
    let block = lock.with_lock(async {
        env.erase(NAME).await;
        pending::<()>().await
    });
    assert_lost!(soon(block).await, Removed);
    Ok(())
}

async fn a_block_whose_lock_is_gone_at_its_end_is_lost(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    assert_lost!(lock.with_lock(env.erase(NAME)).await, Removed);
    Ok(())
}

async fn a_block_gives_its_value_although_the_release_fails(env: Env<Any>) -> Outcome {
    let a = env.fragile_client(impatient).await.get_lock(NAME);
    let b = env.lock(usual).await;
    let block = a.with_lock(async {
        env.set_available(false);
        42
    });
    assert_eq!(soon(block).await?, 42);
    env.set_available(true);
    passes_through(&b).await
}

async fn nested_blocks_are_all_stopped_by_one_loss(env: Env<Any>) -> Outcome {
    let lock = env.lock(brisk).await;
    let inner = lock.with_lock(async {
        lock.lock().await.unwrap();
        env.erase(NAME).await;
        pending::<()>().await
    });
    assert_lost!(soon(lock.with_lock(inner)).await, Removed);
    assert_eq!(soon(lock.with_lock(async { 7 })).await?, 7);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds]:
        a_block_runs_under_the_lock_and_gives_its_value,
        a_block_does_not_run_without_the_lock,
        blocks_nest / NonReentrant,
        a_block_re_enters_the_plain_hold_around_it / NonReentrant,
        unlock_cannot_release_the_level_of_a_block / NonReentrant,
        a_block_releases_what_its_body_forgot_to_unlock / NonReentrant,
        a_block_releases_when_its_body_panics,
        a_block_releases_when_it_is_dropped,
        a_block_is_stopped_when_its_lease_ends;
    [Memory, EngineKinds, Redis]:
        a_block_is_stopped_when_its_lock_is_removed,
        a_block_gives_its_value_although_the_release_fails,
        nested_blocks_are_all_stopped_by_one_loss / NonReentrant;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_block_whose_lock_is_gone_at_its_end_is_lost;
}
