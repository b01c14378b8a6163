//! From a [`Node`] to the JSON of one dialect.

use super::Dialect;
use super::class::{self, Place};
use super::node::{Body, Node};

pub fn print(node: Node, dialect: Dialect) -> Result<String, String> {
    let mut printer = Printer {
        json: String::new(),
        dialect,
    };
    // Spring's serializers store null as zero bytes.
    if dialect.is_redisson() || !matches!(node.body, Body::Null) {
        printer.node(node, Place::Top)?;
    }
    Ok(printer.json)
}

struct Printer {
    json: String,
    dialect: Dialect,
}

impl Printer {
    fn node(&mut self, node: Node, place: Place) -> Result<(), String> {
        let place = if node.is_undeclared {
            Place::Undeclared
        } else {
            place
        };
        let is_object = matches!(node.body, Body::Map(_) | Body::Fields(_));
        let name = match node.body {
            Body::Null => None,
            Body::Literal(_) | Body::Text(_) => node.class.type_name(self.dialect, place, true)?,
            _ => node.class.type_name(self.dialect, place, false)?,
        };
        match name {
            Some(name) if !is_object || self.dialect == Dialect::SpringWrapper => {
                self.json.push('[');
                self.string(name);
                self.json.push(',');
                self.body(node.body, None, place)?;
                self.json.push(']');
                Ok(())
            }
            _ => self.body(node.body, name, place),
        }
    }

    fn body(&mut self, body: Body, class: Option<&str>, place: Place) -> Result<(), String> {
        // Only a field's declaration tells Java the type of a collection's elements.
        let element_place = if place == Place::Top {
            Place::Undeclared
        } else {
            place
        };
        match body {
            Body::Null => self.json.push_str("null"),
            Body::Literal(literal) => self.json.push_str(&literal),
            Body::Text(text) => self.string(&text),
            Body::List(elements) => {
                self.json.push('[');
                for element in elements {
                    self.comma();
                    self.node(element, element_place)?;
                }
                self.json.push(']');
            }
            Body::Map(entries) => self.object(class, entries, element_place)?,
            Body::Fields(mut fields) => {
                if self.dialect.is_redisson() {
                    fields.sort_by(|a, b| a.0.cmp(&b.0));
                }
                self.object(class, fields, Place::Declared)?;
            }
        }
        Ok(())
    }

    fn object(
        &mut self,
        class: Option<&str>,
        entries: Vec<(String, Node)>,
        place: Place,
    ) -> Result<(), String> {
        self.json.push('{');
        if let Some(class) = class {
            self.key(class::PROPERTY);
            self.string(class);
        }
        for (key, value) in entries {
            if !(self.dialect.is_redisson() && matches!(value.body, Body::Null)) {
                self.key(&key);
                self.node(value, place)?;
            }
        }
        self.json.push('}');
        Ok(())
    }

    fn key(&mut self, key: &str) {
        self.comma();
        self.string(key);
        self.json.push(':');
    }

    fn comma(&mut self) {
        if !self.json.ends_with(['[', '{']) {
            self.json.push(',');
        }
    }

    /// Keys and members are compared as bytes, so the escapes must be Jackson's, which are not `serde_json`'s.
    fn string(&mut self, text: &str) {
        let escapes_surrogates = self.dialect != Dialect::RedissonJackson3;
        self.json.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => self.json.extend(['\\', character]),
                '\u{8}' => self.json.push_str("\\b"),
                '\t' => self.json.push_str("\\t"),
                '\n' => self.json.push_str("\\n"),
                '\u{c}' => self.json.push_str("\\f"),
                '\r' => self.json.push_str("\\r"),
                _ if character < ' ' || character.len_utf16() == 2 && escapes_surrogates => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        self.json.push_str(&format!("\\u{unit:04X}"));
                    }
                }
                _ => self.json.push(character),
            }
        }
        self.json.push('"');
    }
}
