//! A slot moves while a read lock is held, so that a reader's own key and the lock's hash are on different nodes.

use ferrisson::{LockGuard, PubSub};

use crate::support::*;

/// Two readers, and a writer and a reader that wait. With those all of the lock's keys exist, so a node that has them
/// runs any call.
struct Scene {
    write: RLock,
    longest: LockGuard,
    longest_key: String,
    other: LockGuard,
    other_key: String,
    writer: Waiter,
    late_reader: Waiter,
}

impl Scene {
    async fn set(env: &Env<Cluster>) -> Outcome<Self> {
        let lock = async || {
            let client = env.client(|c| c.pub_sub(PubSub::Plain)).await;
            (client.get_read_write_lock(NAME), client.id().to_owned())
        };
        let reader = async |lease| -> Outcome<_> {
            let (lock, client) = lock().await;
            let guard = lock.read_lock().acquire_with_lease(lease).await?;
            Ok((guard, keys(env, &format!("*{client}*")).remove(0)))
        };
        let (longest, longest_key) = reader(LONG * 2).await?;
        let (other, other_key) = reader(LONG).await?;
        let write = lock().await.0.write_lock();
        let writer = waiter(&write).await;
        eventually!(keys(env, "*rwlock_writers").len() == 1);
        let late_reader = waiter(&lock().await.0.read_lock()).await;
        eventually!(keys(env, "*rwlock_readers").len() == 1);
        Ok(Self {
            write,
            longest,
            longest_key,
            other,
            other_key,
            writer,
            late_reader,
        })
    }
}

fn keys(env: &Env<Cluster>, pattern: &str) -> Vec<String> {
    env.operate(|cluster| cluster.serving(NAME).insist(&["KEYS", pattern]))
}

/// Carries these keys over, and ends the move after `work`, whatever its outcome.
async fn in_a_move<T>(env: &Env<Cluster>, moved: &[&str], work: impl Future<Output = T>) -> T {
    let moving = env.operate(|cluster| cluster.begin_move(NAME));
    env.operate(|cluster| moved.iter().for_each(|key| cluster.move_key(&moving, key)));
    let outcome = work.await;
    env.operate(|cluster| cluster.finish_move(moving));
    outcome
}

const SHARED_KEYS: [&str; 3] = [NAME, "{orders}:rwlock_writers", "{orders}:rwlock_readers"];

async fn a_release_spares_a_reader_whose_key_is_elsewhere(env: Env<Cluster>) -> Outcome {
    for is_left_behind in [true, false] {
        let mut scene = Scene::set(&env).await?;
        let moved = match is_left_behind {
            true => [&SHARED_KEYS[..], &[&scene.longest_key]].concat(),
            false => vec![&*scene.other_key],
        };
        in_a_move(&env, &moved, timeout(SLACK, scene.longest.unlock())).await??;
        assert!(!is_free(&scene.write).await?);
        assert!(stays_pending(&mut scene.writer).await);
        scene.other.unlock().await?;
        tokio::try_join!(gets_in(scene.writer), gets_in(scene.late_reader))?;
    }
    Ok(())
}

async fn a_reader_whose_key_is_left_behind_is_not_lost(env: Env<Cluster>) -> Outcome {
    let scene = Scene::set(&env).await?;
    let mut calls =
        Box::pin(async { tokio::try_join!(scene.other.extend(LONG), scene.longest.unlock()) });
    let early = in_a_move(&env, &SHARED_KEYS, timeout(BRIEF, &mut calls)).await;
    assert!(early.is_err(), "{early:?}");
    soon(calls).await?;
    assert!(scene.other.is_held() && !is_free(&scene.write).await?);
    scene.other.unlock().await?;
    tokio::try_join!(gets_in(scene.writer), gets_in(scene.late_reader))?;
    Ok(())
}

async fn holds_whose_keys_are_together_are_renewed_in_a_move(env: Env<Cluster>) -> Outcome {
    let lock = env.client(usual).await.get_read_write_lock(NAME);
    for side in [lock.read_lock(), lock.write_lock()] {
        let guard = side.acquire().await?;
        let moving = env.operate(|cluster| cluster.begin_move(NAME));
        let on_the_old = timeout(SLACK, guard.extend(LONG)).await;
        env.operate(|cluster| cluster.move_keys(&moving));
        let on_the_new = timeout(SLACK, guard.extend(LONG)).await;
        env.operate(|cluster| cluster.finish_move(moving));
        on_the_old?.and(on_the_new?)?;
        guard.unlock().await?;
    }
    Ok(())
}

stamp!(
    on_cluster,
    Cluster,
    Real,
    a_release_spares_a_reader_whose_key_is_elsewhere,
    a_reader_whose_key_is_left_behind_is_not_lost,
    holds_whose_keys_are_together_are_renewed_in_a_move,
);
