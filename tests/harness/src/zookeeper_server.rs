//! Throw-away ZooKeeper servers on loopback ports.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use crate::process::{Port, Process};

const CLASS_PATH_VARIABLE: &str = "FERRISSON_ZOOKEEPER_CLASSPATH";
const DEBIAN_JAR: &str = "/usr/share/java/zookeeper.jar";
/// Debian's jar does not name them.
const JARS_FOR_TLS: &str = "/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar";
const START_TIMEOUT: Duration = Duration::from_secs(60);

const SETTINGS: &str = "\
tickTime=200
initLimit=100
syncLimit=25
maxSessionTimeout=60000
maxClientCnxns=0
clientPortAddress=127.0.0.1
admin.enableServer=false
4lw.commands.whitelist=srvr,wchp,cons
";

/// JVM options for a server that starts quickly, does not wait for its disk, and soon clears empty parents away.
pub const QUICK: &[&str] = &[
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Xmx512m",
    "-Dzookeeper.forceSync=no",
    "-Dznode.container.checkIntervalMs=50",
    "-Dznode.container.maxPerMinute=1000000",
];

/// A server that ends on drop.
#[derive(Debug)]
pub struct ZooKeeperServer {
    // Dropped first, while its ports and folder are still reserved.
    process: Process,
    port: Port,
    _peer_ports: Vec<Port>,
    folder: TempDir,
    jvm_options: Vec<String>,
}

impl ZooKeeperServer {
    /// Starts a [`QUICK`] server, or panics with the reason.
    pub fn start() -> Self {
        Self::try_start(QUICK).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_start(jvm_options: &[&str]) -> io::Result<Self> {
        let mut server = Self::spawn(jvm_options, None, Vec::new())?;
        server.await_service()?;
        Ok(server)
    }

    /// Starts [`QUICK`] servers, and waits until they have a leader.
    pub fn ensemble(size: usize) -> io::Result<Vec<Self>> {
        let pairs = (0..size).map(|_| Ok([Port::reserve()?, Port::reserve()?]));
        let pairs: Vec<[Port; 2]> = pairs.collect::<io::Result<_>>()?;
        let line = |(id, [quorum, election]): (usize, &[Port; 2])| {
            let (quorum, election) = (quorum.number(), election.number());
            format!("server.{id}=127.0.0.1:{quorum}:{election}\n")
        };
        let members: String = (1..).zip(&pairs).map(line).collect();
        let spawn = |(id, pair)| Self::spawn(QUICK, Some((id, &members)), Vec::from(pair));
        let mut servers: Vec<Self> = (1..).zip(pairs).map(spawn).collect::<io::Result<_>>()?;
        servers.iter_mut().try_for_each(Self::await_service)?;
        Ok(servers)
    }

    /// `membership` is the server's id, and the settings that list all members.
    fn spawn(
        jvm_options: &[&str],
        membership: Option<(usize, &str)>,
        peer_ports: Vec<Port>,
    ) -> io::Result<Self> {
        let (folder, port) = (TempDir::with_prefix("ferrisson-zk-")?, Port::reserve()?);
        let (data, number) = (folder.path().display(), port.number());
        let mut settings = format!("{SETTINGS}dataDir={data}\nclientPort={number}\n");
        if let Some((id, members)) = membership {
            fs::write(folder.path().join("myid"), id.to_string())?;
            settings += members;
        }
        fs::write(folder.path().join("zoo.cfg"), settings)?;
        let jvm_options: Vec<String> = jvm_options.iter().map(ToString::to_string).collect();
        Ok(Self {
            process: launch(folder.path(), &jvm_options)?,
            port,
            _peer_ports: peer_ports,
            folder,
            jvm_options,
        })
    }

    fn await_service(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.report("srvr").is_ok_and(|text| text.contains("Mode:")) {
            if self.process.has_exited() || Instant::now() > deadline {
                let log = fs::read_to_string(self.folder.path().join("log"))?;
                return Err(io::Error::other(format!("ZooKeeper did not start:\n{log}")));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port.number()).into()
    }

    pub fn url(&self) -> String {
        format!("zookeeper://{}", self.address())
    }

    /// The answer to one of the server's four-letter commands.
    pub fn report(&self, command: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address())?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(command.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(answer)
    }

    /// Each watched znode, once for each session that watches it.
    pub fn watches(&self) -> Vec<String> {
        let report = self.report("wchp").expect("the server lists its watches");
        let (mut path, mut watches) = ("", Vec::new());
        for line in report.lines() {
            if line.starts_with('\t') {
                watches.push(path.to_owned());
            } else {
                path = line;
            }
        }
        watches
    }

    pub fn is_leader(&self) -> bool {
        self.report("srvr")
            .is_ok_and(|text| text.contains("Mode: leader"))
    }

    /// Ends the server as a crash would. Its port stays reserved.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it runs, and starts a new one on the same port and data.
    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(self.folder.path(), &self.jvm_options).expect("Java starts again");
        self.await_service()
            .unwrap_or_else(|error| panic!("{error}"));
    }

    /// Suspends the server: connections are accepted, and nothing is answered until `thaw`.
    pub fn freeze(&mut self) {
        self.process.freeze();
    }

    pub fn thaw(&mut self) {
        self.process.thaw();
    }

    /// For a server that is never dropped: starts a process that ends it once this one has ended.
    pub fn undertaker(&self) -> io::Result<Process> {
        self.process.undertaker(self.folder.path())
    }
}

fn class_path() -> io::Result<OsString> {
    match env::var_os(CLASS_PATH_VARIABLE) {
        Some(class_path) => Ok(class_path),
        None if Path::new(DEBIAN_JAR).exists() => Ok(format!("{DEBIAN_JAR}:{JARS_FOR_TLS}").into()),
        None => Err(not_installed("ZooKeeper")),
    }
}

fn not_installed(what: &str) -> io::Error {
    let advice = format!(
        "{what} is not installed: run `apt-get install libzookeeper-java default-jre-headless`, \
         or name ZooKeeper's jars in {CLASS_PATH_VARIABLE}"
    );
    io::Error::new(io::ErrorKind::NotFound, advice)
}

/// This main class runs a lone server too, if the settings list no members.
fn launch(folder: &Path, jvm_options: &[String]) -> io::Result<Process> {
    let log = File::create(folder.join("log"))?;
    let mut command = Command::new("java");
    command
        .args(jvm_options)
        .args(["-XX:-UsePerfData", "-cp"])
        .arg(class_path()?)
        .arg("org.apache.zookeeper.server.quorum.QuorumPeerMain")
        .arg(folder.join("zoo.cfg"))
        .stdin(Stdio::null())
        .stderr(log.try_clone()?)
        .stdout(log);
    Process::spawn(&mut command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => not_installed("Java"),
        _ => error,
    })
}
