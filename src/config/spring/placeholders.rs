//! `${name}` and `${name:default}`, where the name is a property's or an environment variable's.

use super::document::Property;
use super::sources::{Sources, find};
use crate::error::Result;

const DEEPEST: usize = 32;
const MOST: usize = 1000;
const LONGEST_VALUE: usize = 64 << 10;

pub(super) fn resolve(sources: &Sources, mut property: Property) -> Result<Property> {
    let key = property.name.to_lowercase();
    let mut resolver = Resolver {
        sources,
        count: 0,
        is_secret: ["password", "url", "config"]
            .iter()
            .any(|it| key.ends_with(it)),
    };
    property.value = resolver.value_of(&property, 0)?;
    Ok(property)
}

struct Resolver<'a> {
    sources: &'a Sources,
    count: usize,
    is_secret: bool,
}

impl Resolver<'_> {
    fn value_of(&mut self, property: &Property, depth: usize) -> Result<String> {
        if property.is_left_to_maven() {
            return Err(property.error("is left to Maven; read the file that the build writes, or override it in the environment"));
        }
        self.fill(&property.value, property, depth)
    }

    fn fill(&mut self, mut text: &str, owner: &Property, depth: usize) -> Result<String> {
        if depth > DEEPEST {
            return Err(owner.error(format!(
                "has placeholders that form a circle, or nest more than {DEEPEST} deep"
            )));
        }
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = split_outside_braces(rest, '}')
        {
            self.count += 1;
            if self.count > MOST {
                return Err(owner.error(format!("needs more than {MOST} placeholders")));
            }
            let (name, default) =
                split_outside_braces(inside, ':').map_or((inside, None), |it| (it.0, Some(it.1)));
            let name = self.fill(name, owner, depth + 1)?;
            filled += before;
            filled += &match (self.named(&name), default) {
                (Some(property), _) => self.value_of(&property, depth + 1)?,
                (None, Some(default)) => self.fill(default, owner, depth + 1)?,
                // What looks like a placeholder in the middle of a password may be a part of it.
                (None, None) if self.is_secret && before.ends_with(|c| !" \"'/:@".contains(c)) => {
                    return Err(owner.error("has a placeholder that is not set"));
                }
                (None, None) => {
                    return Err(owner.error(format!(
                        "needs ${{{}}}, which is not set",
                        name.escape_debug()
                    )));
                }
            };
            if filled.len() > LONGEST_VALUE {
                return Err(owner.error("is longer than 64 KiB with its placeholders"));
            }
            text = after;
        }
        Ok(filled + text)
    }

    /// Only a name in lower case with dashes finds its other spellings, so `${HOST}` is not the key `host`.
    fn named(&self, name: &str) -> Option<Property> {
        let is_relaxed = !name.contains(|c: char| c.is_uppercase() || c == '_');
        let mut found = self.sources.layers().filter_map(|layer| find(layer, name));
        found.find(|it| is_relaxed || it.place.is_none() || it.name == name)
    }
}

fn split_outside_braces(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    text.split_once(|character| {
        let is_end = depth == 0 && character == separator;
        depth += i32::from(character == '{') - i32::from(character == '}');
        is_end
    })
}
