//! One count for both sides.

use super::{rate_limiter, woken};
use crate::fleet::{Fleet, Servers};

#[tokio::test(flavor = "multi_thread")]
async fn java_and_rust_share_a_latch_and_a_rate_limiter() {
    let mut fleet = Fleet::start().await;
    counts_of_both_sides_open_it_for_the_waiters_of_both(&mut fleet).await;

    rate_limiter::each_side_reads_and_keeps_the_settings_of_the_other(&mut fleet).await;
    rate_limiter::an_overall_rate_is_one_budget(&mut fleet).await;
    rate_limiter::each_side_gets_back_the_old_grants_of_the_other(&mut fleet).await;
    rate_limiter::a_rate_per_client_is_a_budget_for_each(&mut fleet).await;
    rate_limiter::java_follows_an_update_and_each_side_releases(&mut fleet).await;
    rate_limiter::java_shares_and_keeps_alive_a_limiter_that_one_call_has_made(&mut fleet).await;
}

pub async fn counts_of_both_sides_open_it_for_the_waiters_of_both(fleet: &mut Fleet<impl Servers>) {
    for (name, java_opens) in [("java-opens", true), ("rust-opens", false)] {
        let latch = fleet.rust.get_count_down_latch(name);
        let set_in_java = ["latch", "trySetCount", name, "2"];
        if java_opens {
            assert!(latch.try_set_count(2).await.unwrap());
            assert!(!fleet.java.get::<bool>(&set_in_java));
            latch.count_down().await.unwrap();
        } else {
            assert!(fleet.java.get::<bool>(&set_in_java));
            assert!(!latch.try_set_count(2).await.unwrap());
            fleet.java.run(&["latch", "countDown", name]);
        }
        assert_eq!(latch.get_count().await.unwrap(), 1);
        assert_eq!(fleet.java.get::<u64>(&["latch", "getCount", name]), 1);

        let waiting = latch.clone();
        let rust = tokio::spawn(async move { waiting.wait().await.unwrap() });
        fleet.java.start_on("a", &["latch", "await", name]);
        // Rust also polls. That it listens where Java does is what shows that a message reaches it.
        let channel = format!("redisson_countdownlatch__channel__{{{name}}}");
        fleet.until_asleep_on(&channel, 2).await;
        assert!(!rust.is_finished() && fleet.java.is_waiting("a"));

        if java_opens {
            fleet.java.run(&["latch", "countDown", name]);
        } else {
            latch.count_down().await.unwrap();
        }
        woken(rust).await;
        fleet.java.join("a");
        assert!(!fleet.ask::<bool>(&["EXISTS", name]));
    }
}
