//! Command lines made of `--flag value` or `--flag=value`.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Calls `set` with each flag and its value. An error names the flag, and ends with `usage`.
pub fn parse<'a>(
    words: impl IntoIterator<Item = &'a str>,
    usage: &str,
    mut set: impl FnMut(&str, &str) -> Result<()>,
) -> Result<()> {
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let (flag, value) = word
            .split_once('=')
            .unwrap_or_else(|| (word, words.next().unwrap_or_default()));
        set(flag, value).map_err(|problem| format!("{flag}: {problem}\n\n{usage}"))?;
    }
    Ok(())
}

pub fn number<T: FromStr + PartialOrd + Display>(
    value: &str,
    range: RangeInclusive<T>,
) -> Result<T> {
    match value.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err(format!(
            "expected a number from {} to {}",
            range.start(),
            range.end()
        )
        .into()),
    }
}
