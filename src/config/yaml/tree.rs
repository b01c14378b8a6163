//! A YAML document as a tree that knows its lines, and whose depth and size are bounded.

use std::collections::HashMap;
use std::rc::Rc;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser, Tag};
use yaml_rust2::scanner::TScalarStyle;

use super::at;
use super::text::LARGEST;
use crate::error::{Error, Result};

const DEEPEST: usize = 32;
/// The most that a document may weigh with its aliases written out: its text, and this much for each node.
const HEAVIEST: usize = 2 * LARGEST;
const NODE_WEIGHT: usize = 100;

pub struct Node {
    pub line: usize,
    /// The class in `!<a.B>` or `!!a.B`.
    pub tag: Option<String>,
    pub content: Content,
}

pub enum Content {
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Rc<Node>>),
    /// Of two entries with one key, the later counts.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Node>,
}

/// `None` if there is nothing but comments.
pub(super) fn parse(text: &str) -> Result<Option<Rc<Node>>> {
    let mut roots = documents(text)?.into_iter();
    match (roots.next(), roots.next()) {
        (_, Some(second)) => Err(at(
            second.line,
            "a second document begins here; keep only one",
        )),
        (root, None) => Ok(root),
    }
}

/// Leaves out the empty ones.
pub fn documents(text: &str) -> Result<Vec<Rc<Node>>> {
    // Text from a web page has them. They look like spaces, and the parser blames a later line.
    roots(text).map_err(|error| {
        match text
            .lines()
            .position(|it| it.contains(":\u{a0}") || it.starts_with('\u{a0}'))
        {
            Some(index) => Error::config(format!(
                "{error}; line {} has a no-break space, so type a plain one",
                index + 1
            )),
            None => error,
        }
    })
}

fn roots(text: &str) -> Result<Vec<Rc<Node>>> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        weight: 0,
        deepest: 0,
    };
    let mut roots = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(roots),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
            (Event::Scalar(text, ..), _) if text.is_empty() => {}
            start => roots.push(reader.node(start, 0)?),
        }
    }
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    anchors: HashMap<usize, Anchored>,
    weight: usize,
    /// The greatest depth within the node that is being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchored {
    node: Rc<Node>,
    weight: usize,
    height: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<(Event, usize)> {
        let (event, mark) = self.parser.next_token().map_err(|error| {
            let line = error.marker().line();
            match error.info() {
                "recursion limit exceeded" => too_deep(line),
                // It goes on to quote the character, which may begin a password.
                info if info.starts_with("unexpected character") => {
                    at(line, "a value that begins with %, @ or ` needs quotes")
                }
                info => at(line, format!("this is not valid YAML: {info}")),
            }
        })?;
        Ok((event, mark.line()))
    }

    fn node(&mut self, (event, line): (Event, usize), depth: usize) -> Result<Rc<Node>> {
        let (weight_before, deepest_before) = (self.weight, std::mem::take(&mut self.deepest));
        self.count(line, NODE_WEIGHT, depth)?;
        let made = |tag: Option<Tag>, content| {
            let tag = tag.map(|tag| tag.suffix);
            let class = tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:").to_owned());
            Rc::new(Node {
                line,
                tag: class,
                content,
            })
        };
        let (anchor, node) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.count(line, text.len(), depth)?;
                let quoted = style != TScalarStyle::Plain;
                (anchor, made(tag, Content::Scalar { text, quoted }))
            }
            Event::SequenceStart(anchor, tag) => {
                (anchor, made(tag, Content::List(self.children(depth)?)))
            }
            Event::MappingStart(anchor, tag) => {
                let entries = entries(&self.children(depth)?)?;
                (anchor, made(tag, Content::Map(entries)))
            }
            Event::Alias(anchor) => {
                let known = self.anchors.get(&anchor).cloned();
                let known = known.ok_or_else(|| at(line, "this alias is inside its own anchor"))?;
                self.count(line, known.weight, depth + known.height)?;
                (0, known.node)
            }
            _ => return Err(at(line, "a value is missing")),
        };
        if anchor != 0 {
            let anchored = Anchored {
                node: node.clone(),
                weight: self.weight - weight_before,
                height: self.deepest - depth,
            };
            self.anchors.insert(anchor, anchored);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Rc<Node>>> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Ok(children),
                start => children.push(self.node(start, depth + 1)?),
            }
        }
    }

    fn count(&mut self, line: usize, weight: usize, depth: usize) -> Result<()> {
        self.weight += weight;
        self.deepest = self.deepest.max(depth);
        if depth > DEEPEST {
            return Err(too_deep(line));
        }
        if self.weight > HEAVIEST {
            let problem = "there are too many values, counting those that aliases repeat";
            return Err(at(line, problem));
        }
        Ok(())
    }
}

/// Pairs keys with values. What `<<` merges in comes first, so that it yields.
fn entries(children: &[Rc<Node>]) -> Result<Vec<Entry>> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for pair in children.chunks_exact(2) {
        let (line, value) = (pair[0].line, pair[1].clone());
        match &pair[0].content {
            Content::Scalar { text, .. } if text == "<<" => {
                let maps = match &value.content {
                    Content::List(maps) => maps,
                    _ => std::slice::from_ref(&value),
                };
                for map in maps.iter().rev() {
                    let Content::Map(entries) = &map.content else {
                        return Err(at(line, "<< takes keys with values"));
                    };
                    merged.extend_from_slice(entries);
                }
            }
            Content::Scalar { text, .. } => {
                let key = text.clone();
                own.push(Entry { key, line, value });
            }
            _ => return Err(at(line, "a key must be a word")),
        }
    }
    merged.append(&mut own);
    Ok(merged)
}

fn too_deep(line: usize) -> Error {
    at(line, format!("this is nested more than {DEEPEST} deep"))
}
