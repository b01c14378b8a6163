//! Data objects, with the matching codec on both sides. The checks share their JVMs, which are slow to start.

mod cache;
mod collections;
mod idioms;
mod maps;
mod messages;
mod plain;
mod queues;
mod values;

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use ferrisson::codec::KryoCodec;
use futures_util::FutureExt;
use harness::cluster_servers::ClusterServers;

use crate::fleet::{Fleet, Java, LONG_LEASE, Servers};

/// Java's default codec, for strings.
const KRYO: KryoCodec<String> = KryoCodec::new();

/// Runs every check, so that one failure does not hide the next.
macro_rules! check_all {
    ($fleet:expr, $($check:path),+) => {
        let mut failed = Vec::new();
        $(
            let check = Box::pin($check($fleet)).map(Result::unwrap);
            if AssertUnwindSafe(check).catch_unwind().await.is_err() {
                failed.push(stringify!($check));
            }
        )+
        assert!(failed.is_empty(), "these failed: {failed:?}");
    };
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_read_and_change_the_same_data() {
    assert_every_object_is_shared(&mut Fleet::start().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_share_their_data_in_a_cluster_too() {
    let cluster = ClusterServers::start();
    cluster.calm_down();
    assert_every_object_is_shared(&mut Fleet::on(cluster, &[], |config| config).await).await;
}

async fn assert_every_object_is_shared(fleet: &mut Fleet<impl Servers>) {
    check_all!(
        fleet,
        plain::topic,
        plain::values,
        idioms::duplicate_marks,
        idioms::locks,
        values::bloom_filter,
        values::atomic_double,
        values::kept_ttl,
        values::keys,
        values::script,
        collections::list,
        collections::set,
        collections::sorted_set,
        queues::both_ends,
        queues::takers,
        queues::one_mover,
        queues::two_movers,
        messages::stream,
        messages::pattern_topic,
        maps::locks_of_keys,
        maps::compute,
        maps::mismatches,
        cache::times,
        cache::events_and_eviction,
        cache::max_size,
        cache::whole_expiry
    );
}

/// The checks of the objects that derive other names from their own, for a fleet with a prefix.
pub async fn assert_names_match(fleet: &mut Fleet) {
    check_all!(
        fleet,
        values::bloom_filter,
        values::keys,
        values::script,
        queues::one_mover,
        maps::locks_of_keys,
        maps::compute,
        cache::events_and_eviction,
        cache::max_size
    );
}

impl Java {
    /// The value of a chain of calls, as `CallCommands.java` reads it.
    fn call(&mut self, chain: &str) -> String {
        self.get(&request(chain))
    }

    #[track_caller]
    fn expect(&mut self, chain: &str, value: impl Display) {
        assert_eq!(self.call(chain), value.to_string(), "{chain}");
    }

    /// For a chain that gives milliseconds.
    #[track_caller]
    fn expect_long_ttl(&mut self, chain: &str) {
        assert_long_ttl(self.call(chain).parse().ok().map(Duration::from_millis));
    }
}

fn request(chain: &str) -> Vec<&str> {
    ["call"].into_iter().chain(chain.split(' ')).collect()
}

/// Most of `LONG_LEASE`, which is `PT1H` to Java, is left.
#[track_caller]
fn assert_long_ttl(ttl: Option<Duration>) {
    let possible = LONG_LEASE / 2..=LONG_LEASE;
    assert!(ttl.is_some_and(|it| possible.contains(&it)), "{ttl:?}");
}

/// The key or channel that goes with the object of this name.
fn companion(fleet: &Fleet<impl Servers>, prefix: &str, name: &str) -> String {
    format!("{prefix}:{{{}}}", fleet.rust.get_lock(name).key())
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
