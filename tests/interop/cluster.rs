//! Redisson and Rust on one Redis Cluster.

use ferrisson::PubSub;
use harness::cluster_servers::ClusterServers;

use crate::contention::assert_java_gets_its_turns;
use crate::family;
use crate::fleet::Fleet;
use crate::wake_up::{NAMES, assert_each_wakes_the_other};

/// `sharded` is Redisson's `shardedSubscriptionMode`.
async fn fleet(sharded: &str, family: PubSub) -> Fleet<ClusterServers> {
    let cluster = ClusterServers::start();
    cluster.calm_down();
    let option = format!("-Dpeer.sharded={sharded}");
    Fleet::on(cluster, &[&option], |config| {
        family::only_woken(config).pub_sub(family)
    })
    .await
}

async fn assert_shares_well(fleet: &mut Fleet<ClusterServers>, publish: &str) {
    for name in NAMES {
        assert_each_wakes_the_other(fleet, name).await;
    }
    let nodes = &fleet.server.nodes;
    assert!(nodes.iter().any(|node| node.calls(publish) > 0));
    assert_java_gets_its_turns(fleet).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_setting_both_sides_are_sharded_and_neither_starves() {
    let mut fleet = fleet("AUTO", PubSub::Auto).await;
    assert_shares_well(&mut fleet, "spublish").await;
    family::assert_wake_ups_cross(&mut fleet).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_can_be_plain_and_neither_starves() {
    assert_shares_well(&mut fleet("OFF", PubSub::Plain).await, "publish").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_with_both_families_suits_either_redisson() {
    for sharded in ["ON", "OFF"] {
        let mut fleet = fleet(sharded, PubSub::Both).await;
        assert_each_wakes_the_other(&mut fleet, "orders").await;
    }
}
