//! `completions`: a script that teaches a shell the options.

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::{Shell, generate};

use crate::failure::Result;
use crate::{output, value};

pub fn command() -> Command {
    let shell = Arg::new("shell").value_name("SHELL").required(true);
    Command::new("completions")
        .about("Print a shell's completion script")
        .arg(shell.value_parser(value_parser!(Shell)))
}

pub fn print(arguments: &ArgMatches) -> Result<()> {
    // `generate` would panic at a closed pipe.
    let mut script = Vec::new();
    let shell: Shell = *value(arguments, "shell");
    generate(shell, &mut crate::command(), "ferrisson", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end())
}
