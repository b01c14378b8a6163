//! What a server says about itself to a new connection.

use std::collections::BTreeMap;
use std::iter::successors;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error};
use tokio::time::Instant;

use super::sql::SESSION;
use crate::runtime::clock;

/// Unlike `SELECT`, `SHOW` leaves out a variable that the server does not have.
const QUESTIONS: &str = "\
    SHOW VARIABLES WHERE Variable_name IN ('hostname', 'port', 'server_id', 'read_only', \
        'wsrep_on', 'wsrep_provider', 'group_replication_group_name', 'group_replication_single_primary_mode'); \
    SHOW GLOBAL STATUS LIKE 'Uptime'";

/// The variables that tell a server and its role from another's.
#[derive(PartialEq)]
pub(super) struct Profile(BTreeMap<String, String>);

impl Profile {
    /// Sets up the session in the same round trip. Also gives the latest time at which the server can have started.
    pub async fn greet(conn: &mut Conn) -> Result<(Self, Instant), Error> {
        let mut results = conn.query_iter(format!("{SESSION}; {QUESTIONS}")).await?;
        let mut values = BTreeMap::new();
        while !results.is_empty() {
            let rows = results.try_collect::<(String, String)>().await?;
            values.extend(rows.into_iter().flatten());
        }
        let uptime = values.remove("Uptime").and_then(|text| text.parse().ok());
        let started = latest_start(clock::now(), uptime.unwrap_or(0));
        Ok((Self(values), started))
    }

    pub fn is_read_only(&self) -> bool {
        self.differs("read_only", &["OFF"])
    }

    /// The kind of cluster in which other servers may take writes too. Its size says nothing, since it can grow.
    pub fn multi_writer_cluster(&self) -> Option<&'static str> {
        if self.differs("wsrep_provider", &["", "none"]) && !self.differs("wsrep_on", &["ON"]) {
            return Some("a Galera cluster");
        }
        let multi_primary = self.differs("group_replication_group_name", &[""])
            && self.differs("group_replication_single_primary_mode", &["ON"]);
        multi_primary.then_some("a multi-primary replication group")
    }

    /// Whether the server has the variable, with none of these values.
    fn differs(&self, variable: &str, values: &[&str]) -> bool {
        let actual = self.0.get(variable);
        actual.is_some_and(|actual| !values.iter().any(|it| it.eq_ignore_ascii_case(actual)))
    }
}

fn latest_start(now: Instant, uptime: u32) -> Instant {
    // The uptime is the difference of two times in whole seconds, so it may be up to a second too long.
    let age = Duration::from_secs(uptime.saturating_sub(1).into());
    // On some systems an `Instant` cannot go back that far.
    let mut ages = successors(Some(age), |age| Some(*age / 2));
    ages.find_map(|age| now.checked_sub(age)).unwrap_or(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cluster_of_writers_counts_as_one() {
        const GROUP: &str = "group_replication_group_name";
        const SINGLE: &str = "group_replication_single_primary_mode";
        for (variables, expected) in [
            ([("wsrep_on", "ON"), ("wsrep_provider", "galera.so")], true),
            (
                [("wsrep_on", "OFF"), ("wsrep_provider", "galera.so")],
                false,
            ),
            ([("wsrep_on", "ON"), ("wsrep_provider", "none")], false),
            ([(GROUP, "0b5c1f0e"), (SINGLE, "OFF")], true),
            ([(GROUP, "0b5c1f0e"), (SINGLE, "ON")], false),
            ([(GROUP, ""), (SINGLE, "OFF")], false),
        ] {
            let profile = Profile(variables.map(|(name, it)| (name.into(), it.into())).into());
            let found = profile.multi_writer_cluster();
            assert_eq!(found.is_some(), expected, "{variables:?}");
        }
    }

    #[test]
    fn a_server_is_never_taken_for_older_than_it_is() {
        let now = clock::now();
        for (uptime, age) in [(0, 0), (1, 0), (3, 2)] {
            assert_eq!(now - latest_start(now, uptime), Duration::from_secs(age));
        }
        assert!(latest_start(now, u32::MAX) < now);
    }
}
