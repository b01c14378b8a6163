//! Several clients on one `memory://` store, under a paused clock and over a faulty network.
//!
//! A seed fixes a whole schedule: the calls, where they are cancelled, and the fate of each request. `FERRISSON_SEED`
//! replays one and prints its events. `FERRISSON_SCHEDULES` says how many to run otherwise.

mod checker;
mod link;
mod network;
mod polling;
mod workload;

use std::cell::Cell;
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{env, panic, thread};

use fastrand::Rng;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};

use self::checker::{Checker, Report};
use self::link::{Link, Requests};
use self::network::Network;
use self::workload::{Actor, PERMITS, Theme};
use crate::Client;
use crate::backend::{self, Backend};
use crate::config::{NameMapper, Target, Timing};
use crate::engine::{Context, EngineHandle, Site};
use crate::runtime::{BackgroundRuntime, Recheck};

/// Time for a release that has just been lost to time out, and for its repeat and an undo behind that.
const SETTLING: Duration = Duration::from_secs(8);

/// What all the clients of one schedule share.
struct World {
    network: Mutex<Network>,
    checker: Mutex<Checker>,
    requests: Mutex<Requests>,
}

fn connect(world: &Arc<World>, store: &Arc<dyn Backend>, number: usize) -> (Client, EngineHandle) {
    let site = Site {
        url: "memory://".into(),
        store: "simulation".into(),
    };
    let engine = EngineHandle::start(Context::new(
        Link::to(store, world, number),
        site,
        Timing::default(),
        NameMapper::default(),
        BackgroundRuntime::borrowed(),
        Recheck::new(),
    ));
    (
        Client::new(engine.clone(), number.to_string(), None),
        engine,
    )
}

async fn play(seed: u64, is_logged: bool) -> Checker {
    let mut random = Rng::with_seed(seed);
    // A multi-lock draws its pauses from this.
    fastrand::seed(seed);
    let client_count = random.usize(1..=3);
    let network = Network::new(random.fork(), client_count);
    let world = Arc::new(World {
        checker: Mutex::new(Checker::new(network.is_healthy(), is_logged)),
        network: Mutex::new(network),
        requests: Mutex::default(),
    });
    let (background, timing) = (BackgroundRuntime::borrowed(), Timing::default());
    let store = backend::open(
        Target::Memory(None),
        "",
        &timing,
        &background,
        &Recheck::new(),
    );
    let store = Arc::from(store.0);
    let clients = Vec::from_iter((0..client_count).map(|number| connect(&world, &store, number)));

    let theme = Theme::draw(&mut random);
    theme.prepare(&clients[0].0).await.unwrap();
    world.network.lock().start_faults();
    let actors = (0..random.usize(2..=4) + usize::from(theme.is_hot)).map(|number| {
        let at = random.usize(..client_count);
        let actor = Actor::new(&world, (&clients[at].0, at), number, theme, random.fork());
        tokio::spawn(actor.run())
    });
    let ended = timeout(Duration::from_secs(3600), join_all(actors)).await;
    (world.checker.lock()).require(ended.is_ok(), format_args!("a call never ended"));

    world.network.lock().end_faults();
    sleep(SETTLING).await;
    let free = theme.free_permits(&clients[0].0).await.unwrap();
    let mut checker = world.checker.lock();
    checker.check_nothing_is_left();
    let is_conserved = free.is_none_or(|free| free == i64::from(PERMITS));
    checker.require(is_conserved, format_args!("{free:?} permits are left"));
    for (number, (_, engine)) in clients.iter().enumerate() {
        let is_empty = engine.names_in_use() == 0;
        checker.require(is_empty, format_args!("client {number} still has a name"));
    }
    std::mem::replace(&mut *checker, Checker::new(false, false))
}

fn run(seed: u64, is_logged: bool) -> Report {
    // tokio keeps the panic of a task to itself.
    thread_local!(static PANICKED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICKED.set(true);
            earlier(panic);
        }));
    });
    let mut runtime = Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let mut checker = runtime.block_on(play(seed, is_logged));
    drop(runtime);
    checker.require(!PANICKED.take(), format_args!("a task panicked"));
    checker.into_report()
}

fn setting(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some((value.parse()).unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}")))
}

#[test]
fn every_schedule_keeps_the_promises() {
    if let Some(seed) = setting("FERRISSON_SEED") {
        let report = run(seed, true);
        println!("{}", report.events.join("\n"));
        return assert_eq!(report.broken, None);
    }
    let count = setting("FERRISSON_SCHEDULES").unwrap_or(4000);
    let threads = thread::available_parallelism().unwrap().get();
    let share = |first: usize| {
        let seeds = (first as u64..count).step_by(threads);
        Vec::from_iter(seeds.filter_map(|seed| Some((seed, run(seed, false).broken?))))
    };
    let mut failures: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|first| scope.spawn(move || share(first))));
        (workers.into_iter().flat_map(|it| it.join().unwrap())).collect()
    });
    failures.sort();
    let first = failures.iter().take(10);
    let first = Vec::from_iter(first.map(|(seed, what)| format!("FERRISSON_SEED={seed}: {what}")));
    let (failed, first) = (failures.len(), first.join("\n"));
    assert_eq!(failed, 0, "of {count} schedules, these and more:\n{first}");
}

#[test]
fn a_seed_replays_the_same_events() {
    for seed in 0..200 {
        let (first, second) = (run(seed, true), run(seed, true));
        assert!(!first.events.is_empty(), "seed {seed}");
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn locks_and_permits_often_pass_between_owners_with_no_grant() {
    let reports = Vec::from_iter((0..1000).map(|seed| run(seed, true)));
    for subject in ["Lock", "Semaphore"] {
        let asks = format!("asks for {subject} ");
        let is_about_it = |it: &&Report| it.events.iter().any(|event| event.contains(&asks));
        let passing = (reports.iter().filter(is_about_it)).filter(|it| it.entries > it.grants);
        assert!(passing.count() >= 5, "{subject}");
    }
}
