//! Patterns for keys and channels. Those for locks are matched here, so that they mean the same on every backend.

use std::ops::RangeInclusive;
use std::str::Chars;

use crate::error::{Error, Result};

pub(crate) struct Glob(Vec<Part>);

enum Part {
    AnyText,
    Exactly(char),
    /// One character that is in one of the ranges, or else in none.
    OneOf(Vec<RangeInclusive<char>>, bool),
}

/// A pattern that matches only `text`.
pub(crate) fn escape(text: &str) -> String {
    let escaped = |it| ["*?[]\\".contains(it).then_some('\\'), Some(it)];
    text.chars().flat_map(escaped).flatten().collect()
}

impl Glob {
    /// As a shell reads it.
    pub fn parse(pattern: &str) -> Result<Self> {
        Self::with_negations(pattern, &['!', '^'])
    }

    pub fn parse_as_redis(pattern: &str) -> Result<Self> {
        Self::with_negations(pattern, &['^'])
    }

    fn with_negations(pattern: &str, negations: &[char]) -> Result<Self> {
        let invalid = |problem| Error::InvalidArgument {
            message: format!("the pattern {pattern:?} {problem}"),
        };
        let (mut parts, mut rest) = (Vec::new(), pattern.chars());
        while let Some(first) = rest.next() {
            parts.push(match first {
                '*' => Part::AnyText,
                '?' => Part::OneOf(Vec::new(), false),
                '[' => class(&mut rest, negations)
                    .ok_or_else(|| invalid("has a [ with no ]: write \\["))?,
                _ => unescaped(first, &mut rest)
                    .map(Part::Exactly)
                    .ok_or_else(|| invalid("ends with a lone backslash"))?,
            });
        }
        Ok(Self(parts))
    }

    /// What every match begins with.
    pub fn prefix(&self) -> String {
        let exact = |part: &Part| match part {
            Part::Exactly(character) => Some(*character),
            _ => None,
        };
        self.0.iter().map_while(exact).collect()
    }

    /// Only the latest `*` is ever tried again, which bounds the time by the product of the lengths.
    pub fn matches(&self, text: &str) -> bool {
        let (mut parts, mut text) = (self.0.iter(), text.chars());
        let mut star = None;
        loop {
            let fits = match parts.next() {
                Some(Part::AnyText) => {
                    star = Some((parts.clone(), text.clone()));
                    true
                }
                Some(Part::Exactly(wanted)) => text.next() == Some(*wanted),
                Some(Part::OneOf(ranges, inside)) => (text.next())
                    .is_some_and(|next| ranges.iter().any(|it| it.contains(&next)) == *inside),
                None if text.as_str().is_empty() => return true,
                None => false,
            };
            if !fits {
                let Some((after_star, unmatched)) = &mut star else {
                    return false;
                };
                if unmatched.next().is_none() {
                    return false;
                }
                (parts, text) = (after_star.clone(), unmatched.clone());
            }
        }
    }
}

fn unescaped(first: char, rest: &mut Chars<'_>) -> Option<char> {
    if first == '\\' {
        rest.next()
    } else {
        Some(first)
    }
}

/// Reads what follows a `[`. As in a shell, a `]` at the start and a `-` at either end stand for themselves.
fn class(rest: &mut Chars<'_>, negations: &[char]) -> Option<Part> {
    let negated = rest.as_str().starts_with(negations);
    if negated {
        rest.next();
    }
    let mut ranges = Vec::new();
    loop {
        let first = rest.next()?;
        if first == ']' && !ranges.is_empty() {
            return Some(Part::OneOf(ranges, !negated));
        }
        let low = unescaped(first, rest)?;
        let is_range = rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]");
        let high = if is_range {
            unescaped(rest.nth(1)?, rest)?
        } else {
            low
        };
        ranges.push(low..=high);
    }
}
