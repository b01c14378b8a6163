//! `ferrisson`: runs commands under distributed locks, shows who holds them, and measures them.

#![forbid(unsafe_code)]

mod bench;
mod completions;
mod doctor;
mod duration;
mod failure;
mod locks;
mod output;
mod run;
mod servers;
mod unlock;
mod warnings;

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use failure::{Exit, Result};
use servers::Servers;
use tokio::runtime::{Builder, Runtime};
use warnings::Warnings;

fn main() -> ExitCode {
    let outcome = run::as_subprocess().unwrap_or_else(follow_arguments);
    let code = outcome.unwrap_or_else(|failure| {
        output::complain(&failure.message);
        failure.exit as u8
    });
    code.into()
}

/// Returns the exit code.
fn follow_arguments() -> Result<u8> {
    let matches = match command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) => {
            let _ = error.print();
            let code = if error.use_stderr() {
                Exit::Usage as u8
            } else {
                0
            };
            return Ok(code);
        }
    };
    let warnings = Warnings::show()?;
    let outcome = dispatch(&matches);
    warnings.finish();
    outcome
}

fn command() -> Command {
    let subcommands = [
        run::command(),
        locks::status_command(),
        locks::list_command(),
        unlock::command(),
        doctor::command(),
        bench::command(),
    ];
    // Not global arguments: of those, the URLs after the subcommand would replace the ones before it.
    Command::new("ferrisson")
        .about("Distributed locks on Redis, MySQL and ZooKeeper, shared with Redisson and Curator")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(Servers::arguments())
        .subcommands(subcommands.map(|command| command.args(Servers::arguments())))
        .subcommand(completions::command())
        .after_help(failure::EXIT_CODES)
}

/// Returns the exit code.
fn dispatch(matches: &ArgMatches) -> Result<u8> {
    let (name, arguments) = matches.subcommand().expect("a subcommand is required");
    if name == "completions" {
        return completions::print(arguments).map(|()| 0);
    }
    let servers = Servers::chosen([matches, arguments])?;
    match name {
        "run" => return run::run(servers, arguments),
        "doctor" => return runtime()?.block_on(doctor::doctor(&servers, arguments)),
        "status" => runtime()?.block_on(locks::status(&servers, arguments)),
        "list" => runtime()?.block_on(locks::list(&servers, arguments)),
        "unlock" => runtime()?.block_on(unlock::unlock(&servers, arguments)),
        // On all cores, as in a service.
        _ => Runtime::new()?.block_on(bench::bench(&servers, arguments)),
    }?;
    Ok(0)
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

fn name_argument() -> Arg {
    let name = Arg::new("name").value_name("NAME");
    name.required(true).help("The lock's name")
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    let flag = Arg::new(name).long(name);
    flag.action(ArgAction::SetTrue).help(help)
}

/// For an argument that is required or has a default.
fn value<'a, T: Clone + Send + Sync + 'static>(arguments: &'a ArgMatches, name: &str) -> &'a T {
    arguments.get_one(name).expect("it always has a value")
}
