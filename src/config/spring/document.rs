//! One document of a file, as dotted keys with text values.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use super::scalar;
use crate::config::yaml::tree::{self, Content, Node};
use crate::config::yaml::variables::{self, Forms};
use crate::config::yaml::{at, text};
use crate::error::{Error, Result};

/// Stands for `@` while parsing, since no YAML value may begin as Maven's `@name@` does.
const AT: &str = "\u{fdd2}";
const LONGEST_KEY: usize = 1024;

#[derive(Clone)]
pub(super) struct Property {
    /// As it was written.
    pub name: String,
    pub value: String,
    /// The file and the line. `None` is the environment.
    pub place: Option<(Rc<str>, usize)>,
}

impl Property {
    pub fn error(&self, problem: impl Display) -> Error {
        let hint = if self.value.starts_with(['"', '\'']) {
            " (its quotes are a part of its value)"
        } else {
            ""
        };
        Error::config(format!("{self} {problem}{hint}"))
    }

    pub fn is_left_to_maven(&self) -> bool {
        let name = self
            .value
            .trim()
            .strip_prefix('@')
            .and_then(|it| it.strip_suffix('@'));
        let is_name = |it: &str| {
            !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        };
        self.place.is_some() && name.is_some_and(is_name)
    }
}

/// Never the value, which may be a secret.
impl Display for Property {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.place {
            Some((file, line)) => write!(f, "{file}, line {line}: {}", self.name),
            None => write!(f, "the environment variable {}", self.name),
        }
    }
}

/// By [`relaxed`] key.
#[derive(Default)]
pub(super) struct Document(pub BTreeMap<String, Property>);

/// The one spelling of a key that has many. An index becomes a part like any other.
pub(super) fn relaxed(key: &str) -> String {
    key.replace(['-', '_', ']'], "")
        .replace('[', ".")
        .to_lowercase()
}

impl Document {
    pub fn add(&mut self, name: String, value: String, file: &Rc<str>, line: usize) {
        let place = Some((file.clone(), line));
        self.0
            .insert(relaxed(&name), Property { name, value, place });
    }

    pub fn from_yaml(bytes: &[u8], file: &Rc<str>) -> Result<Vec<Self>> {
        let text = text::prepare(bytes, Forms::All)?.replace('@', AT);
        let flatten = |root: &Rc<Node>| {
            if !matches!(root.content, Content::Map(_)) {
                return Err(at(
                    root.line,
                    "expected keys with values, written as `key: value`",
                ));
            }
            let mut document = Self::default();
            document.add_node(String::new(), root, file, root.line)?;
            Ok(document)
        };
        tree::documents(&text)?.iter().map(flatten).collect()
    }

    fn add_node(&mut self, name: String, node: &Node, file: &Rc<str>, line: usize) -> Result<()> {
        if name.len() > LONGEST_KEY {
            return Err(at(line, "this key is longer than 1 KiB"));
        }
        match &node.content {
            Content::Scalar { text, quoted } => {
                let text = variables::unmark(text).replace(AT, "@");
                let is_text = *quoted || node.tag.as_deref() == Some("str");
                let value = if is_text {
                    text
                } else {
                    scalar::as_java_reads(text)
                };
                self.add(name, value, file, line);
            }
            Content::List(items) if items.is_empty() => self.add(name, String::new(), file, line),
            Content::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_node(format!("{name}[{index}]"), item, file, item.line)?;
                }
            }
            Content::Map(entries) => {
                let dot = if name.is_empty() { "" } else { "." };
                for entry in entries {
                    self.add_node(
                        format!("{name}{dot}{}", entry.key),
                        &entry.value,
                        file,
                        entry.line,
                    )?;
                }
            }
        }
        Ok(())
    }
}
