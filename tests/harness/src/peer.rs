//! A child process that answers requests, a line each. `Peer.java` describes the protocol.

use std::fmt::Debug;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use crate::process::Process;

/// How long to wait for what should happen at once, so that a hang becomes a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Peer {
    _process: Process,
    requests: ChildStdin,
    replies: Receiver<String>,
    last_request: String,
}

impl Peer {
    /// Starts the Java peer, after building it.
    pub fn java(url: &str, jvm_options: &[&str]) -> Self {
        let mut java = Command::new("java");
        java.args(jvm_options)
            .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
            .args([class_path(), "ferrisson.peer.Peer", url]);
        Self::spawn(&mut java)
    }

    /// Returns once the peer is ready.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))
            .unwrap_or_else(|error| panic!("{:?} did not start: {error}", command.get_program()));
        let requests = process.child().stdin.take().expect("stdin is piped");
        let output = process.child().stdout.take().expect("stdout is piped");
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut peer = Self {
            _process: process,
            requests,
            replies,
            last_request: "its start".into(),
        };
        assert_eq!(peer.reply::<String>(), "ready");
        peer
    }

    /// Sends a request without waiting for its reply.
    pub fn send(&mut self, words: &[&str]) {
        let splits = |word: &&str| word.contains(['\t', '\r', '\n']);
        assert!(!words.iter().any(splits), "cannot send {words:?}");
        let line = words.join("\t") + "\n";
        self.last_request = format!("{words:?}");
        self.requests
            .write_all(line.as_bytes())
            .expect("the peer is running");
    }

    /// The next reply: a value, or what the peer threw.
    pub fn outcome_within(&mut self, timeout: Duration) -> Result<String, String> {
        let line = self
            .replies
            .recv_timeout(timeout)
            .unwrap_or_else(|error| panic!("no reply to {}: {error}", self.last_request));
        match line.split_once('\t') {
            Some(("ok", value)) => Ok(value.to_owned()),
            Some(("error", failure)) => Err(failure.to_owned()),
            _ => panic!("not a reply: {line}"),
        }
    }

    /// The next reply, which must be a value.
    pub fn reply<T: FromStr<Err: Debug>>(&mut self) -> T {
        let value = self.outcome_within(PATIENCE).expect("the request succeeds");
        value
            .parse()
            .unwrap_or_else(|error| panic!("unexpected reply {value}: {error:?}"))
    }
}

/// Builds the Java peer, unless `tests/run` has done that for all its steps.
pub fn class_path() -> &'static str {
    static BUILT: OnceLock<Option<String>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        if let Ok(class_path) = env::var("FERRISSON_PEER_CLASSPATH") {
            return Some(class_path);
        }
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/java/build");
        let mut build = Command::new("bash");
        let output = build.arg(script).stderr(Stdio::inherit()).output().ok()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        output.status.success().then(|| printed.trim().to_owned())
    });
    built.as_deref().expect("tests/interop/java/build succeeds")
}
