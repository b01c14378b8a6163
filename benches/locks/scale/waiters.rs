//! What a client sends while many of its tasks wait for locks that another client holds.
//!
//! The holder has leases, which it does not renew, so whatever the server gets is charged to the waiters.

use std::thread;
use std::time::{Duration, Instant};

use harness::redis_server::RedisServer;
use serde_json::{Value, json};

use super::WATCHDOG;
use super::client::ClientProcess;
use super::traffic::Traffic;
use crate::Result;
use crate::options::Options;
use crate::results::millis;

/// For the attempt that follows each subscription. Waiting for silence instead would beg the question.
const SETTLING: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub fn run(options: &Options) -> Result<Value> {
    let names = [options.waiters, 1].into_iter();
    names
        .map(|names| listen(options.waiters, names, options.listen))
        .collect()
}

fn listen(waiters: usize, names: usize, window: Duration) -> Result<Value> {
    let server = RedisServer::try_start(&[])?;
    let mut holder = ClientProcess::start(&server.url())?;
    let mut client = ClientProcess::start(&server.url())?;
    holder.ask("lease", &[names])?;

    let began = Instant::now();
    let pause = SETTLING.min(window);
    client.ask("wait", &[waiters, names])?;
    while client.ask("waiting", &[])? < waiters || channels(&server)? < names {
        if began.elapsed() + pause + window >= WATCHDOG {
            return Err(
                "the waiters subscribed too slowly to be heard before their TTL checks".into(),
            );
        }
        thread::sleep(LOOK_EVERY);
    }
    let subscribed = began.elapsed();
    thread::sleep(pause);
    Traffic::reset(&server)?;
    thread::sleep(window);
    let traffic = Traffic::read(&server)?;

    // Silence counts only from waiters that are still there, and that wake.
    if client.ask("waiting", &[])? < waiters {
        return Err("a waiter stopped waiting for a lock that was held".into());
    }
    let released = Instant::now();
    holder.ask("release", &[])?;
    client.ask("finish", &[])?;
    let served = released.elapsed();

    let commands = match traffic.total() {
        0 => "none".to_owned(),
        total => format!("{total}: {:?}", traffic.0),
    };
    println!(
        "\n{waiters} waiters, {}
  subscribed in {subscribed:.2?}
  commands in {window:?}: {commands}
  all had their turn {served:.2?} after the holder began to unlock",
        if names == 1 {
            "one name"
        } else {
            "a name each"
        }
    );
    Ok(json!({
        "waiters": waiters,
        "names": names,
        "subscribe_ms": millis(subscribed),
        "window_ms": millis(window),
        "commands": traffic.total(),
        "by_command": traffic.0,
        "serve_all_ms": millis(served),
    }))
}

fn channels(server: &RedisServer) -> Result<usize> {
    let info: redis::InfoDict = server.ask(&["INFO", "stats"])?;
    Ok(info.get("pubsub_channels").ok_or("INFO has no channels")?)
}
