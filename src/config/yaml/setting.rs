//! Reading a key's value as text, a number, a choice or a class.
//!
//! No message here quotes a value, since a slip in the layout can put a password into any.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::tree::{Content, Entry, Node};
use super::{at, variables};
use crate::config::LONGEST;
use crate::error::{Error, Result};

const NULLS: [&str; 5] = ["", "~", "null", "Null", "NULL"];

/// Keys with values.
#[derive(Clone, Copy)]
pub(super) struct Section<'a>(pub &'a [Entry]);

impl<'a> Section<'a> {
    /// A key that is missing reads as null, on line 1.
    pub fn get(self, key: &'static str) -> Setting<'a> {
        let entry = self.0.iter().rfind(|entry| entry.key == key);
        let is_null = |node: &Node| matches!(&node.content, Content::Scalar { text, quoted: false } if NULLS.contains(&&**text));
        let node = entry.map(|entry| &*entry.value);
        Setting {
            key,
            line: entry.map_or(1, |entry| entry.line),
            node: node.filter(|node| node.tag.is_some() || !is_null(node)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub key: &'static str,
    line: usize,
    node: Option<&'a Node>,
}

impl<'a> Setting<'a> {
    pub fn error(self, problem: impl Display) -> Error {
        at(self.line, format!("{} {problem}", self.key))
    }

    pub fn is_set(self) -> bool {
        self.node.is_some()
    }

    pub fn section(self) -> Result<Section<'a>> {
        match self.node.map(|node| &node.content) {
            None => Ok(Section(&[])),
            Some(Content::Map(entries)) => Ok(Section(entries)),
            Some(_) => Err(self.error("must have keys with values, indented under it")),
        }
    }

    /// A lone value is a list of one.
    pub fn items(self) -> Vec<Self> {
        let item = |node: &'a Node| Self {
            line: node.line,
            node: Some(node),
            ..self
        };
        match self.node.map(|node| &node.content) {
            None => Vec::new(),
            Some(Content::List(items)) => items.iter().map(|node| item(node)).collect(),
            Some(_) => vec![self],
        }
    }

    /// A table whose keys are the user's own.
    pub fn pairs(self) -> Result<Vec<(&'a str, Self)>> {
        let pair = |entry: &'a Entry| {
            let (line, node) = (entry.line, Some(&*entry.value));
            (&*entry.key, Self { line, node, ..self })
        };
        Ok(self.section()?.0.iter().map(pair).collect())
    }

    /// With its variables filled in. `None` if that leaves it null or empty.
    pub fn text(self) -> Result<Option<String>> {
        let Some(node) = self.node else {
            return Ok(None);
        };
        let tag = node.tag.as_deref();
        let (Content::Scalar { text, quoted }, None | Some("str" | "int" | "bool")) =
            (&node.content, tag)
        else {
            return Err(self.error("must be one value, in quotes if it begins with !, [ or {"));
        };
        let is_secret = self.key.ends_with("assword");
        let text = variables::fill(text, is_secret).map_err(|problem| self.error(problem))?;
        // Java fills in variables before it parses, so they lose the spaces and quotes around a bare value.
        let bare = text.trim();
        let inside = |quote| bare.strip_prefix(quote)?.strip_suffix(quote);
        let text = match inside('"').or_else(|| inside('\'')) {
            _ if *quoted => &text,
            Some(inside) => inside,
            None if tag.is_none() && NULLS.contains(&bare) => "",
            None => bare,
        };
        Ok((!text.is_empty()).then(|| text.to_owned()))
    }

    pub fn number(self, range: RangeInclusive<u64>, what: &str) -> Result<Option<u64>> {
        let parse = |text: String| {
            let digits = text.trim().replace('_', "");
            // Java reads 010 as 8.
            if digits.len() > 1 && digits.starts_with('0') {
                return Err(self.error("must be a decimal number with no leading zero"));
            }
            let number = digits.parse().ok().filter(|number| range.contains(number));
            let (least, most) = (range.start(), range.end());
            number.ok_or_else(|| self.error(format!("must be {what} from {least} to {most}")))
        };
        self.text()?.map(parse).transpose()
    }

    pub fn millis(self, least: u64) -> Result<Option<Duration>> {
        let range = least..=LONGEST.as_secs() * 1000;
        let number = self.number(range, "a number of milliseconds")?;
        Ok(number.map(Duration::from_millis))
    }

    pub fn flag(self) -> Result<Option<bool>> {
        let words = ["true", "false", "yes", "no", "on", "off"];
        let choices: Vec<_> = words.into_iter().zip([true, false].repeat(3)).collect();
        self.choice(&choices, "true or false")
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)], expected: &str) -> Result<Option<T>> {
        let choose = |text: String| {
            let found = (choices.iter()).find(|it| it.0.eq_ignore_ascii_case(text.trim()));
            let found = found.ok_or_else(|| self.error(format!("must be {expected}")))?;
            Ok(found.1)
        };
        self.text()?.map(choose).transpose()
    }

    /// Whether it is an object of this class of Redisson's, whose package differs between versions.
    pub fn is_class(self, name: &str) -> Result<bool> {
        let Some(node) = self.node else {
            return Ok(false);
        };
        let class = match (&node.tag, &node.content) {
            (Some(tag), _) => Some(tag.clone()),
            (None, Content::Map(entries)) => Section(entries).get("class").text()?,
            (None, _) => None,
        };
        let path = (class.as_deref()).and_then(|class| class.strip_prefix("org.redisson."));
        Ok(path.and_then(|path| path.rsplit('.').next()) == Some(name))
    }
}
