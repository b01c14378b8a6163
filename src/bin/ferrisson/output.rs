//! Writing to streams that may be terminals, or closed.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::failure::Result;

/// Adds a line end. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A message may quote a server or a file.
pub fn complain(message: impl Display) {
    let message = message.to_string().replace(char::is_control, " ");
    let _ = writeln!(io::stderr(), "ferrisson: {message}");
}

/// Aligns all columns but the last, which is for text whose width on a screen is hard to know.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let rows: Vec<[String; N]> = (rows.iter())
        .map(|row| row.each_ref().map(|cell| escaped(cell)))
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..N - 1).filter_map(width).collect();
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, &usize)| {
            format!("{cell}{}  ", " ".repeat(width - cell.chars().count()))
        };
        row.iter().zip(&widths).map(padded).collect::<String>() + &row[N - 1]
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Spells out what a terminal would act on or hide.
fn escaped(text: &str) -> String {
    let escaped = text.escape_debug().to_string();
    escaped.replace("\\\"", "\"").replace("\\'", "'")
}
