//! Finds out what the servers lose of the queues.

use harness::redis_server::RedisServer;

use crate::client::queue_names;
use crate::history::Journal;
use crate::queue_steps::Step;

/// In an entry of a delayed queue: an id of 8 bytes, its length, and the value's length.
const BEFORE_THE_VALUE: usize = 8 + 1 + 8;

/// For a server that is about to be killed, and keeps nothing. It takes no write from now on.
pub fn record_erased(server: &RedisServer, journal: &Journal) {
    server.insist::<()>(&["CLIENT", "PAUSE", "10000", "WRITE"]);
    for name in queue_names() {
        let delayed = format!("redisson_delay_queue:{name}");
        for (key, start) in [(&name, 0), (&delayed, BEFORE_THE_VALUE)] {
            for entry in server.insist::<Vec<Vec<u8>>>(&["LRANGE", key, "0", "-1"]) {
                let item = String::from_utf8_lossy(&entry[start..]).parse();
                let item = item.expect("an item is a number");
                journal.queue(&name, Step::Erased { item });
            }
        }
    }
}
