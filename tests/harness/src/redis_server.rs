//! A throw-away `redis-server` on a loopback port.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

use redis::{FromRedisValue, IntoConnectionInfo, RedisResult};
use tempfile::TempDir;

use crate::process::{Port, Process};
use crate::redis_version::{PROGRAM_VARIABLE, is_older_than, program};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const PORT_ATTEMPTS: usize = 5;
const ASK_TIMEOUT: Duration = Duration::from_secs(2);
const SENTINEL_FILE: &str = "sentinel.conf";

/// Makes a replica's first copy quick, and leaves no file for a restart to load.
pub const QUICK_REPLICATION: [&str; 6] = [
    "--repl-diskless-sync",
    "no",
    "--rdb-del-sync-files",
    "yes",
    "--repl-ping-replica-period",
    "1",
];

/// Why a server did not start.
#[derive(Debug)]
pub enum StartError {
    /// There is no program of this name.
    NotInstalled(OsString),
    /// The program exited or never got ready. Holds its log.
    Failed(String),
    Io(io::Error),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled(program) => write!(
                f,
                "{} is not installed: run `apt-get install redis-server` (macOS: `brew install redis`), \
                 or name a binary in {PROGRAM_VARIABLE}",
                program.display()
            ),
            Self::Failed(log) => write!(f, "redis-server did not start:\n{log}"),
            Self::Io(error) => write!(f, "redis-server did not start: {error}"),
        }
    }
}

impl std::error::Error for StartError {}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A server that saves nothing and ends on drop.
#[derive(Debug)]
pub struct RedisServer {
    // Dropped first, while its port and folder are still reserved.
    process: Process,
    port: Port,
    folder: TempDir,
    arguments: Vec<String>,
}

impl RedisServer {
    /// Starts a server, or panics with the reason.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Like `start`, with more arguments, such as `["--requirepass", "secret"]`.
    pub fn start_with(arguments: &[&str]) -> Self {
        Self::try_start(arguments).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Starts a sentinel from the text of its configuration file.
    pub fn start_sentinel(configuration: &str) -> Self {
        Self::start_in_folder(&["--sentinel"], Some(configuration))
            .unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_start(arguments: &[&str]) -> Result<Self, StartError> {
        Self::start_in_folder(arguments, None)
    }

    fn start_in_folder(arguments: &[&str], sentinel: Option<&str>) -> Result<Self, StartError> {
        let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
        let folder = TempDir::with_prefix("ferrisson-redis-")?;
        if let Some(configuration) = sentinel {
            fs::write(folder.path().join(SENTINEL_FILE), configuration)?;
        }
        let mut attempts = 1;
        loop {
            let port = Port::reserve()?;
            match launch(&port, folder.path(), &arguments) {
                Ok(process) => {
                    return Ok(Self {
                        process,
                        port,
                        folder,
                        arguments,
                    });
                }
                // A program that ignores reservations took the port first.
                Err(StartError::Failed(log))
                    if log.contains("already in use") && attempts < PORT_ATTEMPTS =>
                {
                    attempts += 1
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port.number()).into()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// A new blocking connection, for looking at and changing what the server stores.
    pub fn admin(&self) -> redis::Connection {
        redis::Client::open(self.url())
            .and_then(|client| client.get_connection())
            .expect("the server accepts a connection")
    }

    /// Runs one command on a connection of its own. Fails soon if the server is dead or frozen.
    pub fn ask<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        // The driver's greeting has no time limit, so it is left out.
        let target = self.url().into_connection_info()?;
        let settings = target.redis_settings().clone().set_skip_set_lib_name();
        let client = redis::Client::open(target.set_redis_settings(settings))?;
        let mut connection = client.get_connection_with_timeout(ASK_TIMEOUT)?;
        connection.set_read_timeout(Some(ASK_TIMEOUT))?;
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection)
    }

    /// Runs a command until the server accepts it, so it must be harmless to repeat.
    pub fn insist<T: FromRedisValue>(&self, words: &[&str]) -> T {
        wait_for(&format!("{words:?}"), || self.ask(words))
    }

    /// Makes a cluster's node serve these slots.
    pub fn add_slots(&self, slots: Range<usize>) {
        let slots = Vec::from_iter(slots.map(|slot| slot.to_string()));
        let words = ["CLUSTER", "ADDSLOTS"].into_iter();
        self.insist(&Vec::from_iter(
            words.chain(slots.iter().map(String::as_str)),
        ))
    }

    /// Whether the reply to a command has this text.
    pub fn says(&self, words: &[&str], text: &str) -> bool {
        self.ask::<String>(words)
            .is_ok_and(|reply| reply.contains(text))
    }

    /// How often a command, named in lower case, has run.
    pub fn calls(&self, command: &str) -> u64 {
        let stats: String = self.insist(&["INFO", "commandstats"]);
        let start = format!("cmdstat_{command}:calls=");
        let calls = stats.split(&start).nth(1).unwrap_or("0,");
        calls.split(',').next().unwrap().parse().unwrap()
    }

    /// Whether this is a primary whose replica has had its first copy.
    pub fn feeds(&self, replica: &Self) -> bool {
        let online = format!("port={},state=online", replica.address().port());
        self.says(&["INFO", "replication"], "role:master")
            && self.says(&["INFO", "replication"], &online)
            && replica.says(&["INFO", "replication"], "master_link_status:up")
    }

    pub fn is_running(&mut self) -> bool {
        !self.process.has_exited()
    }

    /// For a server that is never dropped, killed or restarted.
    pub fn end_with_this_process(&self) {
        let undertaker = self.process.undertaker(self.folder.path());
        mem::forget(undertaker.expect("a shell starts"));
    }

    /// Ends the server as a crash would. Its port stays reserved.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it runs, and starts a new one on the same port and folder.
    pub fn restart(&mut self) {
        self.restart_with(&[]);
    }

    /// Like `restart`, with more arguments for this one run.
    pub fn restart_with(&mut self, more: &[&str]) {
        self.kill();
        let mut arguments = self.arguments.clone();
        arguments.extend(more.iter().map(ToString::to_string));
        self.process = launch(&self.port, self.folder.path(), &arguments)
            .unwrap_or_else(|error| panic!("{error}"));
    }

    /// Suspends the server: connections are accepted, and nothing is answered until `thaw`.
    pub fn freeze(&mut self) {
        self.process.freeze();
    }

    pub fn thaw(&mut self) {
        self.process.thaw();
    }
}

/// Blocks until `attempt` succeeds, or panics with its last error.
pub fn wait_for<T, E: fmt::Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(Instant::now() < deadline, "gave up on {what}: {error:?}"),
        }
        thread::sleep(Duration::from_millis(25));
    }
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()).ok_or("never true"));
}

/// Leaves out the settings at which an old server would stop.
fn for_this_version(arguments: &[String], folder: &Path) -> Vec<String> {
    let mut arguments = arguments.to_vec();
    let mut leave_out = |setting, first_version| {
        let found = arguments.iter().position(|it| it == setting);
        let found = found.filter(|_| is_older_than(first_version));
        if let Some(index) = found {
            arguments.drain(index..index + 2);
        }
        found.is_some()
    };
    leave_out("--cluster-allow-replica-migration", (6, 2));
    if leave_out("--rdb-del-sync-files", (6, 0)) {
        let _ = fs::remove_file(folder.join("dump.rdb"));
    }
    arguments
}

/// Readiness is read from the log, since an answer on the port could come from another process.
fn launch(port: &Port, folder: &Path, arguments: &[String]) -> Result<Process, StartError> {
    let program = program();
    let arguments = for_this_version(arguments, folder);
    let log_path = folder.join("log");
    let log = File::create(&log_path)?;
    let mut command = Command::new(&program);
    let sentinel_file = folder.join(SENTINEL_FILE);
    let mut ready = "Ready to accept connections";
    if sentinel_file.exists() {
        command.arg(sentinel_file);
        ready = "+monitor";
    }
    command
        .args(["--port", &port.number().to_string()])
        .args(["--bind", "127.0.0.1", "--save", "", "--dir"])
        .arg(folder)
        .args(arguments)
        .stdin(Stdio::null())
        .stderr(log.try_clone()?)
        .stdout(log);
    let mut process = Process::spawn(&mut command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => StartError::NotInstalled(program),
        _ => StartError::Io(error),
    })?;
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        let given_up = process.has_exited() || Instant::now() > deadline;
        let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
        if given_up {
            return Err(StartError::Failed(log));
        }
        if log.contains(ready) {
            return Ok(process);
        }
        thread::sleep(Duration::from_millis(2));
    }
}
