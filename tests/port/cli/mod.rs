//! The real program, on real servers. Its calls block, so tests with waiters need the multi-thread runtime.

mod backends;
mod doctor;
#[cfg(target_os = "linux")]
mod ending;
mod holding;
mod kinds;
mod run;
mod status;
#[cfg(target_os = "linux")]
mod suspension;
#[cfg(target_os = "linux")]
mod terminal;
mod unlock;
mod usage;
mod waiting;

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use harness::process::Process;
use harness::redis_server::{wait_for, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_ferrisson");
const USAGE: i32 = 64;
const UNAVAILABLE: i32 = 69;
const OTHER: i32 = 70;
const BUSY: i32 = 75;
const LOST: i32 = 76;
const CONFIG: i32 = 78;

/// The program, with these URLs in its environment.
struct Cli(String);

impl Cli {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.env("FERRISSON_URL", &self.0).args(arguments);
        command
    }

    fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    fn call(&self, arguments: &[&str]) -> Ended {
        self.start(arguments).finish()
    }

    /// Holds a lock until a line is typed, or the test has ended.
    fn hold(&self, name: &str) -> Running {
        let running = self.start(&["run", name, "--", "sh", "-c", "echo inside; read -r _"]);
        running.until_says("inside");
        running
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        let printed = self.call(&[arguments, &["--json"]].concat()).success();
        serde_json::from_str(&printed).unwrap()
    }

    #[track_caller]
    fn names(&self, pattern: &str) -> Vec<String> {
        let name = |lock: &Value| lock["name"].as_str().unwrap().to_owned();
        let locks = self.json(&["list", pattern]);
        locks.as_array().unwrap().iter().map(name).collect()
    }

    fn until_waiters(&self, name: &str, waiters: usize) -> Value {
        wait_for("that many waiters", || {
            let status = self.json(&["status", name]);
            if status["waiters"] == waiters {
                Ok(status)
            } else {
                Err(status)
            }
        })
    }
}

struct Running {
    process: Process,
    out: Stream,
    err: Stream,
}

struct Stream(Arc<Mutex<Vec<u8>>>, JoinHandle<()>);

impl Stream {
    fn follow(mut source: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let (sink, mut buffer) = (bytes.clone(), [0; 4096]);
        let copy = move || {
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                sink.lock().extend(&buffer[..length]);
            }
        };
        Self(bytes, thread::spawn(copy))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock()).into_owned()
    }
}

impl Running {
    fn start(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = Process::spawn(command).unwrap_or_else(|it| panic!("{command:?}: {it}"));
        Self {
            out: Stream::follow(process.child().stdout.take().unwrap()),
            err: Stream::follow(process.child().stderr.take().unwrap()),
            process,
        }
    }

    fn until_says(&self, text: &str) {
        wait_for(text, || {
            let said = self.out.text();
            said.contains(text)
                .then_some(())
                .ok_or((said, self.err.text()))
        });
    }

    fn types(&mut self, text: &str) {
        let input = self.process.child().stdin.as_mut().unwrap();
        input.write_all(text.as_bytes()).unwrap();
    }

    fn signal(&mut self, signal: Signal) {
        assert!(!self.process.has_exited(), "{}", self.err.text());
        kill(Pid::from_raw(self.process.child().id() as i32), signal).unwrap();
    }

    /// Its output ends only once every process that it started has, while their input is still open.
    fn finish(mut self) -> Ended {
        let exited = || {
            self.process
                .child()
                .try_wait()
                .unwrap()
                .ok_or_else(|| self.out.text())
        };
        let status = wait_for("the program's exit", exited);
        wait_until("the end of its children", || {
            self.out.1.is_finished() && self.err.1.is_finished()
        });
        Ended {
            code: status.code().unwrap_or_else(|| -status.signal().unwrap()),
            out: self.out.text(),
            err: self.err.text(),
        }
    }
}

#[derive(Debug)]
struct Ended {
    /// Or the negative of the signal that killed the program itself.
    code: i32,
    out: String,
    err: String,
}

impl Ended {
    #[track_caller]
    fn success(self) -> String {
        self.exits(0, "")
    }

    /// Returns its output.
    #[track_caller]
    fn exits(self, code: i32, complaint: &str) -> String {
        assert!(
            self.code == code && self.err.contains(complaint),
            "{self:?}"
        );
        self.out
    }
}
