//! Times on the command line.

use std::time::Duration;

use clap::Arg;

pub fn option(name: &'static str, help: &'static str) -> Arg {
    let option = Arg::new(name).long(name).value_name("TIME");
    option.value_parser(parse).help(help)
}

/// Java counts in milliseconds and `flock` in seconds, so only zero may go without a unit.
fn parse(text: &str) -> Result<Duration, &'static str> {
    const ADVICE: &str = "write a number and a unit, such as 500ms, 1.5s, 10m, 2h or 1d";
    let text = text.trim();
    let unit = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let number: f64 = text[..text.len() - unit.len()].parse().or(Err(ADVICE))?;
    let seconds = match unit.trim_start() {
        "" if number == 0.0 => 0.0,
        "ms" => number / 1000.0,
        "s" => number,
        "m" => number * 60.0,
        "h" => number * 3600.0,
        "d" => number * 86400.0,
        _ => return Err(ADVICE),
    };
    Duration::try_from_secs_f64(seconds).or(Err("that is too long"))
}
