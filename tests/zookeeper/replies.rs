//! Errors that a server may answer with.

use crate::support::*;

const SYSTEM_ERROR: i32 = -1;
const MARSHALLING_ERROR: i32 = -5;
const OPERATION_TIMEOUT: i32 = -7;
const THROTTLED: i32 = -127;

async fn a_node_that_was_created_despite_an_error_is_deleted(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    for code in [SYSTEM_ERROR, MARSHALLING_ERROR, OPERATION_TIMEOUT] {
        requests.answer_next_with(Operation::Create, code);
        assert_fails!(client.get_lock(NAME).try_lock().await, Unavailable);
        eventually!(env.queue(NAME).await.len() == 1);
    }
    Ok(guard.unlock().await?)
}

async fn a_read_is_not_trusted_if_the_sync_before_it_failed(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    requests.answer_next_with(Operation::Sync, THROTTLED);
    assert_fails!(client.get_lock(NAME).is_locked().await, Unavailable);
    requests.answer_next_with(Operation::Sync, THROTTLED);
    let semaphore = client.get_permit_expirable_semaphore("exports");
    assert_fails!(semaphore.available_permits().await, Unavailable);
    Ok(())
}

on_zookeeper!(
    a_node_that_was_created_despite_an_error_is_deleted,
    a_read_is_not_trusted_if_the_sync_before_it_failed,
);
