//! A client process. It works until a line comes on its input, then takes every lock once and looks
//! for its own leftovers. It ends when the input closes.

mod calls;
mod counters;
mod ending;
mod log;
mod naive;
mod places;
mod queues;
mod semaphores;
mod witness;
mod workload;

use std::path::Path;
use std::sync::Arc;

use std::time::Duration;
use std::{io, panic, thread};

use fastrand::Rng;
use ferrisson::{Client, Config, Error, RedLock};
use futures_util::future::join_all;
use harness::timing::{PATIENCE, TICK};
use harness::wait::single_thread_runtime;
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Result;
use crate::board::Tally;
use crate::fleet::{CLIENTS, SPARED};
use crate::pace::{Load, scale};
use crate::servers::Backend;
use ending::Ending;
pub use places::{INTERVAL, Object, PERMITS, RATE, SLOW_LOCKS, TAKERS, name_of, queue_names};
use witness::Witness;
use workload::{Worker, crews};

/// The first argument of a client process.
pub const FLAG: &str = "--as-client";
/// In place of a backend's key.
pub const NAIVE: &str = "naive";

pub fn main(arguments: &[&str]) -> Result<()> {
    let [kind, folder, process, seed, pause, crowd, urls @ ..] = arguments else {
        return Err(
            "a client needs a backend, a folder, a number, a seed, a pause, a crowd and URLs"
                .into(),
        );
    };
    let (process, rng) = (process.parse()?, Rng::with_seed(seed.parse()?));
    let load = Load {
        pause: Duration::from_millis(pause.parse()?),
        crowd: crowd.parse()?,
    };
    let witness = Arc::new(Witness::open(Path::new(folder), process)?);
    let reporter = witness.clone();
    // tokio would swallow the panic of a background task.
    panic::set_hook(Box::new(move |panic| reporter.journal.wrong(panic)));
    log::start(witness.clone());

    let (sender, mut orders) = mpsc::unbounded_channel();
    thread::spawn(move || io::stdin().lines().try_for_each(|_| sender.send(())));
    let runtime = if process % 2 == 0 {
        single_thread_runtime()
    } else {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).enable_all().build()?
    };
    let outcome = runtime.block_on(async {
        if *kind == NAIVE {
            return tokio::select! {
                failed = naive::contend(urls[0], witness.clone()) => failed,
                _ = orders.recv() => Ok(()),
            };
        }
        serve(
            Backend::named(kind)?,
            urls,
            load,
            process == SPARED,
            &witness,
            rng,
            orders,
        )
        .await
    });
    outcome.inspect_err(|error| witness.journal.wrong(error))
}

async fn serve(
    backend: &Backend,
    urls: &[&str],
    load: Load,
    is_spared: bool,
    witness: &Arc<Witness>,
    mut rng: Rng,
    mut orders: mpsc::UnboundedReceiver<()>,
) -> Result<()> {
    let client = loop {
        match connect(urls).await {
            Err(Error::Unavailable { .. }) if !orders.is_closed() => sleep(TICK * 10).await,
            connected => break connected?,
        }
    };
    let mut workers = JoinSet::new();
    let crews = crews(load.crowd as usize, is_spared, backend);
    for crew in crews.iter().flat_map(|crew| vec![crew.clone(); crew.tasks]) {
        let worker = Worker {
            client: client.clone(),
            fences: backend.fences,
            witness: witness.clone(),
            crew,
            pause: load.pause,
            rng: rng.fork(),
        };
        workers.spawn(worker.run());
    }
    orders.recv().await.ok_or("the run has ended")?;

    witness.calm.set(())?;
    let ending = &Ending {
        client: &client,
        backend,
        witness,
    };
    let probes = crews.iter().flat_map(|crew| {
        let numbers = crew.numbers.clone();
        numbers.map(|number| ending.recover(crew.object, number))
    });
    let last_calls = async { tokio::join!(join_all(probes), workers.join_all()) };
    if timeout(PATIENCE * 3, last_calls).await.is_err() {
        witness.journal.wrong("a call never returned");
    }
    ending.drain_queues().await;
    // Whatever the client still does for a lock keeps its name in use.
    let is_idle = || client.held_locks().is_empty() && format!("{client:?}").contains("names: 0");
    if !settles(is_idle).await {
        witness.journal.wrong(format!("left over: {client:?}"));
    }
    // The faults end with a kill, and the spared client is the last of the survivors.
    let is_last = || witness.board.total(Tally::ClientsRecovered) == CLIENTS as u64 - 2;
    if is_spared && settles(is_last).await {
        // The other survivor may have put an item back since.
        ending.drain_queues().await;
        ending.audit(&crews).await?;
    }
    witness.board.add(Tally::ClientsRecovered);

    // Meanwhile the servers are searched, before a shutdown can clear anything away.
    orders.recv().await;
    client.shutdown().await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    if !settles(|| tasks() == 0).await {
        let count = tasks();
        witness.journal.wrong(format!("left over: {count} tasks"));
    }
    Ok(())
}

async fn connect(urls: &[&str]) -> ferrisson::Result<Client> {
    let config = |url| scale(Config::new(url));
    match urls {
        [url] => Client::with_config(config(url)).await,
        members => RedLock::with_configs(members.iter().map(config)).await,
    }
}

async fn settles(condition: impl Fn() -> bool) -> bool {
    let looking = async {
        while !condition() {
            sleep(TICK).await;
        }
    };
    timeout(PATIENCE, looking).await.is_ok()
}
