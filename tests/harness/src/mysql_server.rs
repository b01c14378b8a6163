//! A throw-away MariaDB or MySQL server on a loopback port.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::process::{Port, Process};
use crate::snapshot::Snapshot;

const PROGRAM_VARIABLE: &str = "FERRISSON_MYSQL_SERVER";
const START_TIMEOUT: Duration = Duration::from_secs(60);
const DATABASE: &str = "ferrisson";

/// A server that ends on drop. It has an empty database, and a user `root` with no password.
#[derive(Debug)]
pub struct MysqlServer {
    // Dropped first, while its port and folder are still reserved.
    process: Process,
    setup: Setup,
}

#[derive(Debug)]
struct Setup {
    program: PathBuf,
    port: Port,
    folder: TempDir,
    arguments: Vec<String>,
}

impl MysqlServer {
    /// Starts a server, or panics with the reason.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Like `start`, with more arguments, such as `["--wait-timeout=2"]`.
    pub fn start_with(arguments: &[&str]) -> Self {
        Self::try_start(arguments).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The error is of the kind `NotFound` if the program is not installed.
    pub fn try_start(arguments: &[&str]) -> io::Result<Self> {
        let setup = Setup {
            program: program()?,
            port: Port::reserve()?,
            folder: TempDir::with_prefix("ferrisson-mysql-")?,
            arguments: arguments.iter().map(ToString::to_string).collect(),
        };
        setup.install()?;
        let process = setup.launch()?;
        Ok(Self { process, setup })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.setup.port.number()).into()
    }

    pub fn url(&self) -> String {
        format!("mysql://root@{}/{DATABASE}", self.address())
    }

    pub fn socket(&self) -> PathBuf {
        self.setup.folder.path().join("socket")
    }

    /// Ends the server as a crash would. Its port stays reserved.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it runs, and starts a new one on the same port and data.
    pub fn restart(&mut self) {
        self.kill();
        let launched = self.setup.launch();
        self.process = launched.unwrap_or_else(|error| panic!("{error}"));
    }

    /// Suspends the server: connections are accepted, and nothing is answered until `thaw`.
    pub fn freeze(&mut self) {
        self.process.freeze();
    }

    pub fn thaw(&mut self) {
        self.process.thaw();
    }

    /// Leaves the server running until this process ends, however that happens.
    pub fn leave_running(self) -> SocketAddr {
        let undertaker = self.process.undertaker(self.setup.folder.path());
        let undertaker = undertaker.expect("sh starts");
        let address = self.address();
        std::mem::forget((self, undertaker));
        address
    }
}

/// Looks in `sbin` too, which is not on every user's path.
fn find(name: &Path, first: Option<PathBuf>) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = first.into_iter().chain(env::split_paths(&path));
    let mut candidates = folders.chain(["/usr/sbin".into()]).map(|at| at.join(name));
    candidates.find(|candidate| candidate.is_file())
}

fn program() -> io::Result<PathBuf> {
    let name = PathBuf::from(env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| "mariadbd".into()));
    let here = (name.components().count() > 1).then(PathBuf::new);
    find(&name, here).ok_or_else(|| not_installed(&name))
}

fn not_installed(program: &Path) -> io::Error {
    let advice = format!(
        "{} is not installed: run `apt-get install mariadb-server` (macOS: `brew install mariadb`), \
         or name a binary in {PROGRAM_VARIABLE}",
        program.display()
    );
    io::Error::new(io::ErrorKind::NotFound, advice)
}

impl Setup {
    fn option(&self, name: &str, file: &str) -> String {
        format!("--{name}={}", self.folder.path().join(file).display())
    }

    /// With the options that installing and running share, and its output in a new log.
    fn command(&self, program: &Path) -> io::Result<Command> {
        let log = File::create(self.folder.path().join("log"))?;
        let mut command = Command::new(program);
        command
            .args(["--no-defaults", &self.option("datadir", "data")])
            // A server that starts deletes the temporary tables that it finds, another server's too.
            .arg(self.option("tmpdir", ""))
            .arg("--loose-innodb-log-file-size=16M")
            .stdin(Stdio::null())
            .stderr(log.try_clone()?)
            .stdout(log);
        if Command::new("id").arg("-u").output()?.stdout == b"0\n" {
            command.arg("--user=root");
        }
        Ok(command)
    }

    fn log(&self) -> io::Result<String> {
        let log = fs::read(self.folder.path().join("log"))?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    fn failed(&self) -> io::Error {
        let (program, log) = (self.program.display(), self.log().unwrap_or_default());
        io::Error::other(format!("{program} did not start:\n{log}"))
    }

    fn install(&self) -> io::Result<()> {
        let first_statement = format!("CREATE DATABASE IF NOT EXISTS {DATABASE};\n");
        fs::write(self.folder.path().join("init.sql"), first_statement)?;
        let version = Command::new(&self.program).arg("--version").output()?;
        if String::from_utf8_lossy(&version.stdout).contains("MariaDB") {
            return self.install_mariadb();
        }
        // MySQL's files have the server's identity, so they cannot be copied.
        self.complete(self.command(&self.program)?.arg("--initialize-insecure"))
    }

    /// The installer takes seconds, so it runs once in a process, and later servers get a copy of its files.
    fn install_mariadb(&self) -> io::Result<()> {
        static INSTALLED: Mutex<Option<Snapshot>> = Mutex::new(None);
        let (mut installed, data) = (INSTALLED.lock(), self.folder.path().join("data"));
        if let Some(snapshot) = &*installed {
            return snapshot.write(&data);
        }
        let name = Path::new("mariadb-install-db");
        let beside = self.program.parent().map(|at| at.join("../bin"));
        let installer = find(name, beside).ok_or_else(|| not_installed(name))?;
        let options = ["--auth-root-authentication-method=normal", "--skip-test-db"];
        self.complete(self.command(&installer)?.args(options))?;
        *installed = Some(Snapshot::read(&data)?);
        Ok(())
    }

    fn complete(&self, command: &mut Command) -> io::Result<()> {
        let status = command.status()?;
        status.success().then_some(()).ok_or_else(|| self.failed())
    }

    /// Readiness is read from the log, since an answer on the port could come from another process.
    fn launch(&self) -> io::Result<Process> {
        let mut command = self.command(&self.program)?;
        command
            .arg(format!("--port={}", self.port.number()))
            .args(["--bind-address=127.0.0.1", "--loose-mysqlx=OFF"])
            .arg(self.option("socket", "socket"))
            .arg(self.option("pid-file", "pid"))
            .arg(self.option("init-file", "init.sql"))
            .args(&self.arguments);
        let mut process = Process::spawn(&mut command)?;
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.log()?.contains("ready for connections") {
            if process.has_exited() || Instant::now() > deadline {
                return Err(self.failed());
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(process)
    }
}
