//! The znodes of a lock, and other znodes around them.

use zookeeper_client::{Acls, CreateMode, CreateOptions};

use crate::support::*;

const EPHEMERAL: CreateOptions<'_> = CreateMode::Ephemeral.with_acls(Acls::anyone_all());

async fn a_hold_is_one_node_in_curators_layout(env: Env<ZooKeeper>) -> Outcome {
    let client = env.client(usual).await;
    for name in [NAME, "/locks/orders"] {
        let guard = client.get_fenced_lock(name).acquire().await?;
        let [node] = &env.queue(name).await[..] else {
            panic!("not one node")
        };
        let id = node.strip_prefix(&format!("{}/_c_", env.path_of(name)));
        let id = id.and_then(|rest| rest.strip_suffix("-lock-0000000000"));
        assert_eq!(Some(&*uuid::Uuid::parse_str(id.unwrap())?.to_string()), id);
        let (data, stat) = env.admin.get_data(node).await?;
        assert!(data.is_empty() && stat.ephemeral_owner != 0);
        assert_eq!(guard.token(), Some(stat.czxid as u64));
    }
    Ok(())
}

async fn names_that_look_like_paths_are_locks_of_their_own(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let mut guards = Vec::new();
    // The parents of inner locks come first, so that they are there when the outer ones are asked for.
    for name in [
        "/a/lock-0000000000",
        "/a/_c_00000000-0000-0000-0000-000000000000-lock-0000000000",
        "/a/0",
        "/a",
        "/a/",
        "//a",
        "/a/.",
        "/a/../a",
        "a",
        "/ferrisson-names/a",
        "/ferrisson-names",
        "zookeeper",
        "/zookeeper",
        "/🔒",
        "/\u{f8ff}",
        "/\u{d7ff}\u{f900}\u{ffef}\u{a0}",
        &"/a".repeat(20),
        "/",
    ] {
        let guard = a.get_lock(name).try_acquire(NO_WAIT).await?;
        guards.push(guard.unwrap_or_else(|| panic!("{name:?} is taken for another name")));
        assert!(!is_free(&b.get_lock(name)).await?, "{name:?}");
    }
    for guard in guards {
        guard.unlock().await?;
    }
    Ok(())
}

async fn a_contender_without_curators_prefix_counts(env: Env<ZooKeeper>) -> Outcome {
    let lock = env.lock(usual).await;
    let guard = lock.acquire().await?;
    let prefix = format!("{}/lock-", env.path_of(NAME));
    let sequential = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
    env.admin.create(&prefix, &[], &sequential).await?;
    guard.unlock().await?;
    let next = waiter(&lock).await;
    env.erase(NAME).await;
    gets_in(next).await
}

async fn a_wrapped_sequence_number_is_refused(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    for number in ["2147483647", "-2147483648"] {
        let node = format!("{}/lock-{number}", env.path_of(NAME));
        env.admin.create(&node, &[], &EPHEMERAL).await?;
        let message = assert_fails!(soon(b.acquire()).await, WrongType);
        assert!(message.contains("sequence numbers"), "{message}");
        env.admin.delete(&node, None).await?;
    }
    Ok(guard.unlock().await?)
}

async fn tokens_rise_although_sequence_numbers_start_anew(env: Env<ZooKeeper>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let mut last = None;
    for _ in 0..2 {
        let guard = lock.acquire().await?;
        assert!(env.queue(NAME).await[0].ends_with("0000000000"));
        assert!(guard.token() > last);
        last = guard.token();
        guard.unlock().await?;
        eventually!(env.leftovers().await.is_empty());
    }
    Ok(())
}

async fn a_path_below_an_ephemeral_node_is_refused(env: Env<ZooKeeper>) -> Outcome {
    let client = env.client(usual).await;
    let _keeps_the_chroot = client.get_lock(NAME).acquire().await?;
    let node = env.path_of("/service");
    env.admin.create(&node, b"data", &EPHEMERAL).await?;
    for name in ["/service", "/service/a/b"] {
        assert_fails!(soon(client.get_lock(name).acquire()).await, WrongType);
    }
    Ok(env.admin.delete(&node, None).await?)
}

on_zookeeper!(
    a_hold_is_one_node_in_curators_layout,
    names_that_look_like_paths_are_locks_of_their_own,
    a_contender_without_curators_prefix_counts,
    a_wrapped_sequence_number_is_refused,
    tokens_rise_although_sequence_numbers_start_anew,
    a_path_below_an_ephemeral_node_is_refused,
);
