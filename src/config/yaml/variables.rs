//! `${NAME}` and `${NAME:-default}`.
//!
//! They are filled in after parsing, so that a variable's value is never read as YAML. Until then, marks stand
//! for their braces, which a list in brackets would not allow.

use std::env::{self, VarError};

/// Unicode keeps these two for a program's own use.
pub(super) const OPEN: char = '\u{fdd0}';
pub(super) const CLOSE: char = '\u{fdd1}';

const LONGEST_VALUE: usize = 64 << 10;

/// Appends the line, with its variables marked.
pub(super) fn mark(line: &str, marked: &mut String) {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    let mut pieces = line.split("${");
    marked.extend(pieces.next());
    for piece in pieces {
        let variable = piece.split_once('}').filter(|(inside, _)| {
            let name = name_and_default(inside).0;
            !name.is_empty() && name.chars().all(is_name)
        });
        match variable {
            Some((inside, rest)) => marked.push_str(&format!("{OPEN}{inside}{CLOSE}{rest}")),
            None => marked.extend(["${", piece]),
        }
    }
}

/// The error says what is wrong. What looks like a variable inside a secret may be a part of it, and is not named.
pub(super) fn fill(marked: &str, is_secret: bool) -> Result<String, String> {
    let mut pieces = marked.split(OPEN);
    let mut filled = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (inside, rest) = piece.split_once(CLOSE).unwrap_or((piece, ""));
        let (name, default) = name_and_default(inside);
        let needs = |problem| {
            if is_secret && marked != format!("{OPEN}{inside}{CLOSE}") {
                return format!("needs an environment variable that {problem}");
            }
            let name = name.escape_debug();
            format!("needs the environment variable {name}, which {problem}")
        };
        match (env::var(name), default) {
            (Ok(value), _) => filled.push_str(&value),
            (Err(VarError::NotPresent), Some(default)) => filled.push_str(default),
            (Err(VarError::NotPresent), None) => return Err(needs("is not set")),
            (Err(VarError::NotUnicode(_)), _) => return Err(needs("is not UTF-8")),
        }
        filled.push_str(rest);
        if filled.len() > LONGEST_VALUE {
            return Err("is longer than 64 KiB with its variables".to_owned());
        }
    }
    Ok(filled)
}

fn name_and_default(inside: &str) -> (&str, Option<&str>) {
    let both = inside.split_once(":-");
    both.map_or((inside, None), |(name, default)| (name, Some(default)))
}
