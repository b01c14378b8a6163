//! The command of a Java client: Redisson or Curator, on the objects that the other clients use most.

use std::path::Path;
use std::process::Command;

use harness::peer::class_path;

use crate::client::{INTERVAL, Object, PERMITS, RATE};
use crate::pace::{LEASE, RESPONSE_TIMEOUT};

/// Java's clients are numbered from here.
pub const FIRST_NUMBER: u32 = 1_000_000;

/// `FaultClient.java` describes the arguments.
pub fn command(url: &str, folder: &Path, number: u32, seed: u64) -> Command {
    let mut java = Command::new("java");
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-XX:-UsePerfData",
        "-Xmx256m",
    ])
    .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp"])
    .args([class_path(), "ferrisson.peer.FaultClient", url])
    .arg(folder)
    .args([number.to_string(), (seed as i64).to_string()])
    .args([LEASE, RESPONSE_TIMEOUT, INTERVAL].map(|time| time.as_millis().to_string()))
    .args([PERMITS, RATE].map(|count| count.to_string()));
    let objects = [
        ("lock", Object::Lock, 2..8),
        ("read", Object::ReadWrite, 1..3),
        ("write", Object::ReadWrite, 1..3),
        ("fair", Object::Fair, 0..2),
        ("permits", Object::Permits, 0..1),
        ("limiter", Object::Limiter, 0..2),
    ];
    for (kind, object, numbers) in objects {
        java.args(numbers.map(|number| format!("{kind}={}", object.name(number))));
    }
    java
}
