//! Proxies that spread keys over several servers, and never say `CROSSSLOT`.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use futures_util::future::try_join_all;

use crate::support::process::{Port, Process};
use crate::support::*;

const NAMES: usize = 100;

/// What each kind of proxy passes to one of its servers.
const KINDS: [&[&str]; 3] = [&[], &["INFO"], &["INFO", "CLIENT"]];

fn names() -> impl Iterator<Item = String> {
    (0..NAMES).map(|index| format!("name {index}"))
}

async fn take_all(client: &Client) -> Outcome<Vec<ferrisson::LockGuard>> {
    let take = async |name| client.get_lock(name).acquire().await;
    Ok(soon(try_join_all(names().map(take))).await?)
}

async fn locks_that_are_taken_together_each_go_to_their_own_server(_: Env<Memory>) -> Outcome {
    for forwarded in KINDS {
        let proxy = ShardingProxy::start(forwarded);
        let a = Client::connect(proxy.url()).await?;
        let b = Client::connect(proxy.url()).await?;
        // The first round is sent before the client has looked at its peer.
        for _ in 0..2 {
            let guards = take_all(&a).await?;
            for name in names() {
                assert!(
                    !b.get_lock(&name).try_lock().await?,
                    "{name}, {forwarded:?}"
                );
            }
            let used = |shard: &RedisServer| shard.insist::<usize>(&["DBSIZE"]) > 0;
            assert!(proxy.shards.iter().all(used));
            try_join_all(guards.into_iter().map(|guard| guard.unlock())).await?;
        }
    }
    Ok(())
}

async fn values_that_are_written_together_can_each_be_read(_: Env<Memory>) -> Outcome {
    let proxy = ShardingProxy::start(&[]);
    let client = Client::connect(proxy.url()).await?;
    let add = async |name| client.get_atomic_long(name).add_and_get(7).await;
    try_join_all(names().map(add)).await?;
    for name in names() {
        assert_eq!(client.get_atomic_long(name).get().await?, 7);
    }
    Ok(())
}

async fn only_a_name_whose_own_keys_differ_in_slot_is_refused(env: Env<Redis>) -> Outcome {
    let proxy = ShardingProxy::start(&[]);
    let client = Client::connect(proxy.url()).await?;
    passes_through(&client.get_lock("a{b")).await?;
    passes_through(&client.get_fenced_lock("{a}b")).await?;
    let refusal = assert_fails!(
        client.get_fenced_lock("a{b").try_lock().await,
        InvalidArgument
    );
    assert!(refusal.contains("hash slots"), "{refusal}");
    passes_through(&env.client(usual).await.get_fenced_lock("a{b")).await
}

/// The tap is what Docker and Kubernetes put before a server: another address for it.
async fn one_server_behind_another_address_is_found_to_take_batches(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    eventually!({
        drop(take_all(&client).await?);
        tap.largest_batch() > 1
    });
    Ok(())
}

async fn a_setting_overrides_the_finding(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(|c| c.single_server(false)).await;
    for _ in 0..3 {
        drop(take_all(&client).await?);
        // A release and the next attempt for one name may share a call.
        eventually!(env.keys().is_empty());
    }
    assert_eq!(tap.largest_batch(), 1);

    needs!(Acl);
    env.run(&["ACL", "SETUSER", "default", "-info"]);
    let (client, tap) = env.tapped(|c| c.single_server(true)).await;
    drop(take_all(&client).await?);
    assert!(tap.largest_batch() > 1);
    Ok(())
}

async fn twemproxy_is_refused_by_name(env: Env<Redis>) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (port, statistics) = (Port::reserve()?, Port::reserve()?);
    let address = format!("127.0.0.1:{}", port.number());
    let server = env.server().address();
    let file = folder.path().join("pools.yml");
    let pool =
        format!("locks:\n  listen: {address}\n  redis: true\n  servers:\n    - {server}:1\n");
    fs::write(&file, pool)?;
    let mut command = Command::new("/usr/sbin/nutcracker");
    command.arg("-c").arg(file).stderr(Stdio::null());
    command.args(["-a", "127.0.0.1", "-s", &statistics.number().to_string()]);
    let _proxy = Process::spawn(&mut command).expect("the package nutcracker is installed");
    eventually!(TcpStream::connect(&address).is_ok());

    let refusal = assert_fails!(
        soon(Client::connect(format!("redis://{address}"))).await,
        Config
    );
    assert!(refusal.contains("twemproxy"), "{refusal}");
    Ok(())
}

stamp!(
    on_proxy,
    Memory,
    Real,
    locks_that_are_taken_together_each_go_to_their_own_server,
    values_that_are_written_together_can_each_be_read,
);
on_redis!(
    only_a_name_whose_own_keys_differ_in_slot_is_refused,
    one_server_behind_another_address_is_found_to_take_batches,
    a_setting_overrides_the_finding,
    twemproxy_is_refused_by_name,
);
