//! A lock that is wrong, for the checker to catch: `SET NX PX` to take it, and `DEL` to free it.
//!
//! Its holders do watch their leases. But one that wakes from a pause deletes the key of the next, and it has no
//! tokens to keep its late write out.

use std::sync::Arc;

use harness::timing::TICK;
use redis::aio::MultiplexedConnection;
use tokio::time::sleep;

use super::places::{Place, name_of};
use super::witness::Witness;
use crate::Result;
use crate::history::now;
use crate::pace::LEASE;

pub async fn contend(url: &str, witness: Arc<Witness>) -> Result<()> {
    let client = redis::Client::open(url)?;
    let untimed = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let connecting = client.get_multiplexed_async_connection_with_config(&untimed);
    let mut connection: MultiplexedConnection = connecting.await?;
    let (mut take, mut free) = (redis::cmd("SET"), redis::cmd("DEL"));
    let ttl = LEASE.as_millis() as u64;
    take.arg(name_of(0)).arg(&["held", "NX", "PX"]).arg(ttl);
    free.arg(name_of(0));
    loop {
        let valid_until = now() + LEASE.mul_f64(0.9);
        if take.query_async(&mut connection).await? {
            let stay = witness.enter(Place::of_lock(0), Some(0), || now() < valid_until);
            stay.work(LEASE / 4).await;
            free.exec_async(&mut connection).await?;
        }
        sleep(TICK).await;
    }
}
