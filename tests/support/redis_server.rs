//! A throw-away `redis-server` on a loopback port.
//!
//! Other targets include this file with `#[path]`, so it needs only `tempfile`, `redis` and `process.rs`.

#[path = "process.rs"]
pub mod process;

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, io, thread};

use process::{Port, Process};
use tempfile::TempDir;

const PROGRAM_VARIABLE: &str = "FERRISSON_REDIS_SERVER";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const PORT_ATTEMPTS: usize = 5;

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

    pub fn try_start(arguments: &[&str]) -> Result<Self, StartError> {
        let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
        let folder = TempDir::with_prefix("ferrisson-redis-")?;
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

    /// Ends the server as a crash would. Its port stays reserved.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it runs, and starts a new one on the same port and folder.
    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(&self.port, self.folder.path(), &self.arguments)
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

/// Readiness is read from the log, since an answer on the port could come from another process.
fn launch(port: &Port, folder: &Path, arguments: &[String]) -> Result<Process, StartError> {
    let program = env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| "redis-server".into());
    let log_path = folder.join("log");
    let log = File::create(&log_path)?;
    let mut command = Command::new(&program);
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
        if log.contains("Ready to accept connections") {
            return Ok(process);
        }
        thread::sleep(Duration::from_millis(2));
    }
}
