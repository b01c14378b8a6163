//! The fault run: client processes use locks on real servers while faults hit both, and a checker reads the
//! history. docs/fault-run.md describes it.

mod board;
mod checker;
mod client;
mod fleet;
mod history;
mod java;
mod network;
mod options;
mod pace;
mod progress;
mod proof;
mod queue_steps;
mod report;
mod servers;
mod trial;

use std::process::ExitCode;
use std::time::Instant;
use std::{env, thread};

use tempfile::TempDir;

use network::Network;
use options::Options;
use progress::Progress;
use servers::Backend;
use trial::Outcome;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match &arguments[..] {
        [client::FLAG, rest @ ..] => client::main(rest),
        ["--help" | "-h"] => {
            println!("{}", options::usage());
            Ok(())
        }
        flags => Options::parse(flags).and_then(|options| run(&options)),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(options: &Options) -> Result<()> {
    let (start, seed, progress) = (Instant::now(), options.seed, &Progress::new(options));
    println!(
        "The checker judged {} known histories rightly.",
        checker::cases::check_all()
    );
    // SAFETY: no thread has been started.
    let network = &unsafe { Network::install() }?;
    let (proof, trials) = thread::scope(|scope| {
        let proof = scope.spawn(|| proof::catch_naive_lock(seed));
        let spawn =
            |&backend| scope.spawn(move || try_backend(backend, options, progress, network));
        let trials = Vec::from_iter(options.backends.iter().map(spawn));
        (
            proof.join(),
            Vec::from_iter(trials.into_iter().map(|trial| trial.join())),
        )
    });

    let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
    for (Backend { key, .. }, trial) in options.backends.iter().zip(trials) {
        match trial.unwrap_or_else(|_| Err("the harness panicked".into())) {
            Ok(outcome) => {
                if !outcome.verdict.violations.is_empty() {
                    failures.push(format!("{key} broke a promise"));
                }
                outcomes.push((*key, outcome));
            }
            Err(error) => failures.push(format!("{key}: {error}")),
        }
    }
    match proof.unwrap_or_else(|_| Err("the proof panicked".into())) {
        Ok(freezes) => println!("It caught a SET NX + DEL lock at freeze {freezes}."),
        Err(error) => failures.push(error.to_string()),
    }
    report::print(&outcomes);
    println!("Seed {seed} took {} s.", start.elapsed().as_secs());
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("; ").into())
    }
}

/// Keeps the history and the clients' logs unless the backend passes.
fn try_backend(
    backend: &Backend,
    options: &Options,
    progress: &Progress,
    network: &Network,
) -> Result<Outcome> {
    let key = backend.key;
    let mut folder = TempDir::with_prefix(format!("ferrisson-faults-{key}-"))?;
    folder.disable_cleanup(true);
    let outcome = trial::run(backend, options, progress, network, folder.path())?;
    let violations = &outcome.verdict.violations;
    if violations.is_empty() {
        folder.disable_cleanup(false);
    } else {
        eprintln!("{key}: the history is in {}", folder.path().display());
    }
    for kind in violations.chunk_by(|a, b| a.breach == b.breach).take(10) {
        for violation in kind.iter().take(5) {
            eprintln!("{key}: {:?}: {}", violation.breach, violation.evidence);
        }
    }
    Ok(outcome)
}
