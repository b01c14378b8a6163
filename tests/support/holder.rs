//! A lock holder in a child process, to be killed or frozen.
//!
//! The child is the test binary, running the same test with a variable that makes it a holder instead.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use harness::process::Process;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::env::{fullest_lock, open};
use super::{Error, NAME, brisk, off_runtime, soon};

const URLS_VARIABLE: &str = "FERRISSON_TEST_HOLDER_URLS";
/// Sets answers apart from what the test harness prints.
const MARK: &str = "holder says ";

#[derive(Clone)]
pub struct Holder {
    process: Arc<Mutex<Process>>,
    answers: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<String>>>,
}

impl Holder {
    pub(super) fn spawn(test: &str, urls: &[String]) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args([test, "--exact", "--nocapture"])
            .env(URLS_VARIABLE, urls.join(" "))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command).unwrap();
        let output = BufReader::new(process.child().stdout.take().unwrap());
        let (sender, answers) = mpsc::unbounded_channel();
        thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if let Some((_, answer)) = line.split_once(MARK) {
                    let _ = sender.send(answer.to_owned());
                }
            }
        });
        Self {
            process: Arc::new(Mutex::new(process)),
            answers: Arc::new(answers.into()),
        }
    }

    pub fn kill(&self) {
        self.process.lock().kill();
    }

    pub fn freeze(&self) {
        self.process.lock().freeze();
    }

    pub fn thaw(&self) {
        self.process.lock().thaw();
    }

    /// Makes the holder answer `held` or `not held`, unlock, and answer `released` or `lost`.
    pub fn ask_to_finish(&self) {
        let mut process = self.process.lock();
        writeln!(process.child().stdin.as_mut().unwrap()).unwrap();
    }

    pub async fn next_answer(&self) -> String {
        let answer = soon(self.answers.lock().await.recv()).await;
        answer.expect("the holder process ended without an answer")
    }
}

/// The backend to hold a lock on, if this process is a holder.
pub(super) fn ordered_urls() -> Option<Vec<String>> {
    let urls = env::var(URLS_VARIABLE).ok()?;
    Some(urls.split(' ').map(str::to_owned).collect())
}

/// The child's side. It also finishes when its parent dies, which closes the input.
pub(super) async fn serve(urls: &[String], fences: bool) {
    let lock = fullest_lock(&open(urls, &brisk).await, NAME, fences);
    let guard = lock.acquire().await.unwrap();
    println!("{MARK}{}", guard.token().unwrap_or(0));
    let guard = off_runtime(move || {
        io::stdin().read_line(&mut String::new()).unwrap();
        // Asked on this thread, so that the answer cannot depend on a timer having fired.
        let belief = if guard.is_held() { "held" } else { "not held" };
        println!("{MARK}{belief}");
        guard
    })
    .await;
    match guard.unlock().await {
        Ok(()) => println!("{MARK}released"),
        Err(Error::Lost { .. }) => println!("{MARK}lost"),
        Err(error) => println!("{MARK}{error}"),
    }
}
