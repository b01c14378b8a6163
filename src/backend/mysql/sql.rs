//! The text of every statement. A lock's name is always a parameter, and time is always the server's.

use std::time::Duration;

/// How many expired records one statement deletes.
pub(super) const SWEEP_BATCH: usize = 100;

/// Counting a waiter is a durable write to the holder's row, so a crowd is not counted in full.
pub(super) const MOST_WAITERS: usize = 8;

/// How long a statement that waits for a lock can stay on the server: the timeouts of [`SESSION`], up to a second
/// until InnoDB checks its own, and a second to spare.
pub(super) const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(4);

/// Overrides each default of the server that would change what the statements do. `READ COMMITTED` takes
/// no gap locks, and `wait_timeout` ends the transaction of a client that has fallen silent.
///
/// MySQL does not notice that the client of a waiting statement has hung up, so the server must end each wait:
/// `innodb_lock_wait_timeout` is for rows, and `lock_wait_timeout` for tables, commits and the global read lock.
pub(super) const SESSION: &str = "\
    SET SESSION autocommit = 1, completion_type = 'NO_CHAIN', wait_timeout = 60, \
        innodb_lock_wait_timeout = 2, lock_wait_timeout = 2, \
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; \
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";

const LIVE: &str = "expires_at > UTC_TIMESTAMP(6)";
const TERM: &str = "UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND";
const MICROS_SINCE_1970: &str =
    "CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) AS UNSIGNED)";
/// A read-only server lets a privileged user write, so each write asks. MariaDB 12 gives a word, and others a number.
pub(super) const WRITABLE: &str = "CAST(@@GLOBAL.read_only AS CHAR) IN ('0', 'OFF')";
const LEFT: &str = "TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), expires_at)";

/// Each statement is described by its parameters. Terms are in microseconds.
///
/// On a read-only server an `INSERT` fails with a NULL for the name, and any other write changes no row.
pub(super) struct Sql {
    pub schema: String,
    /// Fails unless all tables can be read.
    pub probe: String,
    /// Name, then twice: holder, gate, term. A refusal changes no row, and has the holder's time as its insert id.
    pub take: String,
    /// Name.
    pub read: String,
    /// Twice: what the names begin with.
    pub list: String,
    /// Term, name, holder.
    pub prolong: String,
    /// New holder, term, name, old holder.
    pub pass: String,
    /// Name, holder.
    pub delete: String,
    /// Name, holder.
    pub delete_unwanted: String,
    /// Name.
    pub force: String,
    /// Name, the waiter's client id. Any other client's hold will do, since a hot lock moves on quickly.
    pub count_waiter: String,
    /// Name. Its insert id is the token, which the clock keeps rising if the counter is lost or set back.
    pub draw_token: String,
    /// Token, name, holder.
    pub store_token: String,
    /// Name.
    pub read_token: String,
    pub find_expired: String,
    /// [`SWEEP_BATCH`] names.
    pub delete_expired: String,
    gates: String,
}

impl Sql {
    pub fn new(prefix: &str) -> Self {
        let [locks, gates, tokens] =
            ["locks", "gates", "tokens"].map(|table| format!("`{prefix}{table}`"));
        let held = format!("name = ? AND holder = ? AND {LIVE} AND {WRITABLE}");
        let new_name = format!("IF({WRITABLE}, ?, NULL)");
        let batch = ["?"; SWEEP_BATCH].join(", ");
        Self {
            schema: include_str!("schema.sql").replace("ferrisson_", prefix),
            probe: format!("SELECT 1 FROM {locks}, {gates}, {tokens} LIMIT 0"),
            // A plain INSERT would share its lock on a duplicate with its rivals, and deadlock with them.
            // An assignment sees those before it, so the expiry comes last.
            take: format!(
                "INSERT INTO {locks} (name, holder, gate, expires_at) VALUES ({new_name}, ?, ?, {TERM}) \
                 ON DUPLICATE KEY UPDATE \
                 holder = IF(LAST_INSERT_ID(GREATEST({LEFT}, 0)) > 0, holder, ?), \
                 gate = IF({LIVE}, gate, ?), \
                 token = IF({LIVE}, token, NULL), \
                 waiters = IF({LIVE}, waiters, 0), \
                 expires_at = IF({LIVE}, expires_at, {TERM})"
            ),
            read: format!(
                "SELECT holder, gate, {LEFT}, waiters, {WRITABLE} FROM {locks} WHERE name = ? AND {LIVE}"
            ),
            list: format!("SELECT name FROM {locks} WHERE LEFT(name, LENGTH(?)) = ? AND {LIVE}"),
            prolong: format!(
                "UPDATE {locks} SET expires_at = GREATEST(expires_at, {TERM}) WHERE {held}"
            ),
            pass: format!(
                "UPDATE {locks} SET holder = ?, token = NULL, expires_at = {TERM} WHERE {held}"
            ),
            delete: format!("DELETE FROM {locks} WHERE {held}"),
            delete_unwanted: format!("DELETE FROM {locks} WHERE {held} AND waiters = 0"),
            force: format!("DELETE FROM {locks} WHERE name = ? AND {LIVE} AND {WRITABLE}"),
            count_waiter: format!(
                "UPDATE {locks} SET waiters = waiters + 1 \
                 WHERE name = ? AND LEFT(holder, 36) <> ? AND waiters < {MOST_WAITERS} AND {WRITABLE}"
            ),
            draw_token: format!(
                "INSERT INTO {tokens} (name, token) VALUES ({new_name}, LAST_INSERT_ID({MICROS_SINCE_1970})) \
                 ON DUPLICATE KEY UPDATE token = LAST_INSERT_ID(GREATEST(token + 1, {MICROS_SINCE_1970}))"
            ),
            store_token: format!("UPDATE {locks} SET token = ? WHERE {held}"),
            read_token: format!("SELECT token FROM {tokens} WHERE name = ?"),
            find_expired: format!("SELECT name FROM {locks} WHERE NOT {LIVE} LIMIT {SWEEP_BATCH}"),
            delete_expired: format!(
                "DELETE FROM {locks} WHERE name IN ({batch}) AND NOT {LIVE} AND {WRITABLE}"
            ),
            gates,
        }
    }

    pub fn shut_gate(&self, gate: &[u8]) -> String {
        let (gates, gate) = (&self.gates, literal(gate));
        format!("BEGIN; INSERT INTO {gates} (gate) VALUES ({gate})")
    }

    /// MariaDB reads the first comment, and MySQL the second.
    pub fn wait_at_gate(&self, gate: &[u8], limit: Duration) -> String {
        let (gates, gate) = (&self.gates, literal(gate));
        let (seconds, millis) = (limit.as_secs_f64(), limit.as_millis());
        format!(
            "/*M! SET STATEMENT max_statement_time = {seconds:.3} FOR */ \
             SELECT /*+ MAX_EXECUTION_TIME({millis}) */ 1 FROM {gates} WHERE gate = {gate} FOR UPDATE"
        )
    }
}

fn literal(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("X'{digits}'")
}
