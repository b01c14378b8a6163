//! The faults that only a Redis has.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use harness::redis_server::RedisServer;

use super::Context;
use crate::history::{Loss, now};
use crate::pace::{LEASE, RESPONSE_TIMEOUT};

/// The `maxmemory` of a server that evicts.
pub const CACHE_SIZE: &str = "16mb";

pub fn flush_scripts(server: &RedisServer) {
    server.insist::<()>(&["SCRIPT", "FLUSH"]);
}

pub fn exhaust_memory(server: &RedisServer, length: Duration) {
    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    thread::sleep(length);
    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
}

/// Writes entries into another database, faster than a lock is renewed, and then removes them.
///
/// By the manual, no lock is granted while the server is full. One that is granted just before or after that can meet a
/// holder whose lock was evicted, until that one's validity ends.
pub fn overfill(server: &RedisServer, length: Duration, context: &Context<'_>) {
    let (_clients, began) = (context.clients.lock(), now());
    let (mut admin, value, mut entries) = (server.admin(), "x".repeat(50_000), 0..);
    let mut write = |count| {
        let mut writes = redis::pipe();
        writes.cmd("SELECT").arg(1);
        for entry in entries.by_ref().take(count) {
            writes.set_ex(entry as u64, &value, 3600);
        }
        writes.exec(&mut admin).expect("the server makes room");
    };
    (0..20).for_each(|_| write(20));
    let full = now() + RESPONSE_TIMEOUT;
    let loss = Loss::of_all(full, full + LEASE);
    context.lost(
        began,
        Loss {
            begins_by: full,
            ..loss.clone()
        },
    );
    while now() < full + length {
        write(20);
        thread::sleep(Duration::from_millis(20));
    }
    let emptied = now();
    redis::cmd("FLUSHDB")
        .exec(&mut admin)
        .expect("the server answers");
    context.lost(emptied, loss);
}

/// Kills some members of a quorum that keep nothing on disk.
///
/// By the manual, a second owner can enter only if no other member has the holder's lock, and until its validity ends.
pub fn kill_forgetful(members: &mut [&mut RedisServer], victims: &[usize], context: &Context<'_>) {
    for member in members.iter() {
        member.insist::<()>(&["CLIENT", "PAUSE", "10000", "WRITE"]);
    }
    let (began, locks) = (now(), Vec::from_iter(members.iter().map(|it| locks_on(it))));
    victims.iter().for_each(|&index| members[index].kill());
    let survivors = || (0..locks.len()).filter(|index| !victims.contains(index));
    survivors().for_each(|index| members[index].insist(&["CLIENT", "UNPAUSE"]));
    for (name, (client, expiry)) in victims.iter().flat_map(|&index| &locks[index]) {
        let mut copies = survivors().filter_map(|index| locks[index].get(name));
        // The allowance is less than the holder's own for clock drift.
        if !copies.any(|copy| copy.0 == *client && copy.1 + LEASE / 200 >= *expiry) {
            let loss = Loss::of_all(now() + LEASE, now() + LEASE);
            context.lost(
                began,
                Loss {
                    name: Some(name.clone()),
                    ..loss
                },
            );
        }
    }
}

/// Each with its holder's client, and its expiry by the server's clock.
fn locks_on(server: &RedisServer) -> BTreeMap<String, (String, Duration)> {
    let names: Vec<String> = server.insist(&["KEYS", "lock-*"]);
    let mut questions = redis::pipe();
    for name in &names {
        questions.hkeys(name).cmd("PEXPIRETIME").arg(name);
    }
    let mut answers: Vec<redis::Value> = Vec::new();
    if !names.is_empty() {
        answers = questions
            .query(&mut server.admin())
            .expect("the server answers");
    }
    let lock = |(name, answers): (String, &[redis::Value])| {
        let fields: Vec<String> = redis::from_redis_value_ref(&answers[0]).ok()?;
        let expiry = Duration::from_millis(redis::from_redis_value_ref(&answers[1]).ok()?);
        Some((
            name,
            (fields.first()?.split_once(':')?.0.to_owned(), expiry),
        ))
    };
    names
        .into_iter()
        .zip(answers.chunks(2))
        .filter_map(lock)
        .collect()
}
