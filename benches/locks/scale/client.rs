//! A process with one client that holds locks or waits for them, and the handle that steers it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ferrisson::{Client, LockGuard};
use harness::peer::{PATIENCE, Peer};
use tokio::task::JoinSet;

use super::{LONG_LEASE, name, usage};
use crate::{Result, worker};

/// The first argument of the process. The URL follows.
pub const FLAG: &str = "--scale-client";
/// How many tasks take or release the locks.
const TASKS: usize = 64;

pub struct ClientProcess(Peer);

impl ClientProcess {
    pub fn start(url: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self(Peer::spawn(command.args([FLAG, url]))))
    }

    /// Makes a request of `State::answer`.
    pub fn ask(&mut self, request: &str, numbers: &[usize]) -> Result<usize> {
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        let mut words = vec![request];
        words.extend(numbers.iter().map(String::as_str));
        self.0.send(&words);
        Ok(self.0.outcome_within(PATIENCE)?.parse()?)
    }
}

struct State {
    client: Client,
    /// By the task that took them.
    guards: Vec<Vec<LockGuard>>,
    waiters: JoinSet<ferrisson::Result<()>>,
    /// Waiters that have called for their lock, and have no answer yet.
    waiting: Arc<AtomicUsize>,
}

#[tokio::main]
pub async fn serve(url: &str) -> Result<()> {
    let client = Client::connect(url).await?;
    // What the first lock costs is no part of what each lock costs.
    client.get_lock(name(0)).acquire().await?.unlock().await?;
    let mut state = State {
        client,
        guards: Vec::new(),
        waiters: JoinSet::new(),
        waiting: Arc::default(),
    };
    worker::answer_requests(async |words| {
        let numbers = words[1..].iter().map(|word| word.parse());
        let numbers = numbers.collect::<std::result::Result<Vec<usize>, _>>()?;
        Ok(state.answer(words[0], &numbers).await?.to_string())
    })
    .await
}

impl State {
    async fn answer(&mut self, request: &str, numbers: &[usize]) -> Result<usize> {
        match (request, numbers) {
            ("acquire", &[names, millis]) => {
                self.acquire(names, None, Duration::from_millis(millis as u64))
                    .await
            }
            ("lease", &[names]) => self.acquire(names, Some(LONG_LEASE), PATIENCE).await,
            ("release", []) => self.release().await,
            ("held", []) => Ok(self.guards.iter().flatten().filter(|g| g.is_held()).count()),
            ("wait", &[tasks, names]) => Ok(self.start_waiters(tasks, names)),
            ("waiting", []) => Ok(self.waiting.load(SeqCst)),
            ("finish", []) => count_successes(&mut self.waiters).await,
            ("resident-bytes", []) => usage::resident_bytes(),
            ("peak-bytes", []) => usage::peak_bytes(),
            ("cpu-micros", []) => Ok(usage::cpu_time()?.as_micros() as usize),
            _ => Err(format!("not a request: {request} {numbers:?}").into()),
        }
    }

    /// Returns how many it got within `limit`.
    async fn acquire(
        &mut self,
        names: usize,
        lease: Option<Duration>,
        limit: Duration,
    ) -> Result<usize> {
        let began = Instant::now();
        let mut tasks = JoinSet::<ferrisson::Result<_>>::new();
        for task in 0..TASKS {
            let (client, numbers) = (self.client.clone(), (task..names).step_by(TASKS));
            tasks.spawn(async move {
                let mut guards = Vec::with_capacity(numbers.len());
                let numbers = numbers.take_while(|_| began.elapsed() < limit);
                for lock in numbers.map(|number| client.get_lock(name(number))) {
                    guards.push(match lease {
                        Some(lease) => lock.acquire_with_lease(lease).await?,
                        None => lock.acquire().await?,
                    });
                }
                Ok(guards)
            });
        }
        for guards in tasks.join_all().await {
            self.guards.push(guards?);
        }
        Ok(self.guards.iter().map(Vec::len).sum())
    }

    async fn release(&mut self) -> Result<usize> {
        let unlock_all = |guards: Vec<LockGuard>| async move {
            for guard in guards {
                guard.unlock().await?;
            }
            Ok(())
        };
        count_successes(&mut self.guards.drain(..).map(unlock_all).collect()).await
    }

    /// Each unlocks as soon as it has its lock.
    fn start_waiters(&mut self, tasks: usize, names: usize) -> usize {
        for task in 0..tasks {
            let lock = self.client.get_lock(name(task % names));
            let waiting = self.waiting.clone();
            self.waiters.spawn(async move {
                waiting.fetch_add(1, SeqCst);
                let outcome = lock.acquire().await;
                waiting.fetch_sub(1, SeqCst);
                outcome?.unlock().await
            });
        }
        tasks
    }
}

/// Waits for all the tasks, or fails with the first that does.
async fn count_successes(tasks: &mut JoinSet<ferrisson::Result<()>>) -> Result<usize> {
    let count = tasks.len();
    while let Some(outcome) = tasks.join_next().await {
        outcome??;
    }
    Ok(count)
}
