//! What `ferrisson status` shows of Java's locks.

use std::process::Command;

use serde_json::{Value, json};

use crate::fleet::{Fleet, LONG_LEASE, millis, until};

fn ferrisson(fleet: &Fleet, arguments: &[&str]) -> Vec<u8> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrisson"));
    command.args(["--url", &fleet.server.url()]).args(arguments);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[tokio::test(flavor = "multi_thread")]
async fn status_shows_a_java_holder_and_waiter_and_unlock_lets_that_one_in() {
    let (mut fleet, lease) = (Fleet::start().await, millis(LONG_LEASE));
    for (held, wanted, kind) in [
        ("lock", "lock", "ordinary"),
        ("fairLock", "fairLock", "fair"),
        ("readLock", "writeLock", "read-write"),
        ("writeLock", "readLock", "read-write"),
    ] {
        let name = held;
        for _ in 0..2 {
            fleet.java.run(&[held, "lock", name, &lease]);
        }
        fleet
            .java
            .start_on("waiter", &[wanted, "lock", name, &lease]);
        let mut status = Value::Null;
        until("the waiter shows", || {
            status =
                serde_json::from_slice(&ferrisson(&fleet, &["status", name, "--json"])).unwrap();
            status["waiters"] == 1
        })
        .await;

        let fields: Vec<String> = fleet.ask(&["HKEYS", name]);
        let field = fields.iter().find(|field| *field != "mode").unwrap();
        let owner = field.trim_end_matches(":write");
        let holder = json!({ "owner": owner, "count": 2, "reader": held == "readLock" });
        assert_eq!(
            (&status["kind"], &status["holders"]),
            (&json!(kind), &json!([holder]))
        );
        assert!(status["ttl_ms"].as_u64().unwrap() > 3_000_000, "{status}");

        ferrisson(&fleet, &["unlock", "--force", name]);
        fleet.java.join("waiter");
    }
}
