//! From a file's bytes to the text that the parser reads.

use super::at;
use super::variables::{self, Forms};
use crate::error::{Error, Result};

pub const LARGEST: usize = 1 << 20;

pub fn check_size(file: &[u8]) -> Result<()> {
    if file.len() > LARGEST {
        return Err(Error::config("config file: it is larger than 1 MiB"));
    }
    Ok(())
}

/// Keeps each line's number.
pub fn prepare(file: &[u8], forms: Forms) -> Result<String> {
    check_size(file)?;
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = file {
        return Err(Error::config("config file: it is UTF-16; save it as UTF-8"));
    }
    let text = str::from_utf8(file).map_err(|error| {
        let lines = file[..error.valid_up_to()].split(|&byte| byte == b'\n');
        at(lines.count(), "this is not UTF-8; save the file as UTF-8")
    })?;
    let mut prepared = String::with_capacity(text.len());
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        // The parser would take a NUL for the end of the file.
        if line.contains(['\0', variables::OPEN, variables::CLOSE]) {
            return Err(at(number, "this is not text; save the file as UTF-8"));
        }
        // Java takes a closing bracket right under its key, where YAML 1.2 wants it further in.
        let content = line.split(" #").next().unwrap_or(line);
        if matches!(content.trim(), "]" | "}") {
            prepared.push(' ');
        }
        variables::mark(line, forms, &mut prepared);
        prepared.push('\n');
    }
    Ok(prepared)
}
