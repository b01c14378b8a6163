//! A value to be written, with its Java classes. Which of them are named is decided when it is printed.

use serde::ser::Error as _;
use serde_json::value::RawValue;
use serde_json::{Error, Result};

use super::class::{self, Class};

pub struct Node {
    pub class: Class,
    pub body: Body,
    /// Whether Java declares its field as `Object`.
    pub is_undeclared: bool,
}

pub enum Body {
    Null,
    /// A number or a boolean.
    Literal(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    Fields(Vec<(String, Node)>),
}

impl Node {
    pub fn new(class: Class, body: Body) -> Self {
        Self {
            class,
            body,
            is_undeclared: false,
        }
    }

    /// The value as an element or in an `Option`, where Java has no primitives.
    pub fn boxed(mut self) -> Self {
        if let Class::PrimitiveLong = self.class {
            self.class = Class::Final(class::LONG);
        }
        self
    }

    /// The value inside a newtype of this name.
    pub fn named(mut self, name: &'static str) -> Result<Self> {
        match (name, &mut self.body) {
            (class::OBJECT, _) => self.is_undeclared = true,
            (class::DATE | class::BIG_DECIMAL, Body::List(elements)) => {
                let named = elements.drain(..).map(|it| it.named(name));
                *elements = named.collect::<Result<_>>()?;
            }
            (class::DATE | class::BIG_DECIMAL, Body::Map(entries)) => {
                let named = entries
                    .drain(..)
                    .map(|(key, it)| Ok((key, it.named(name)?)));
                *entries = named.collect::<Result<_>>()?;
            }
            (class::BIG_DECIMAL, Body::Text(text)) => {
                let number = serde_json::from_str::<&RawValue>(text)
                    .map(RawValue::get)
                    .ok();
                let number = number.filter(|it| matches!(it.as_bytes(), [b'-' | b'0'..=b'9', ..]));
                let number =
                    number.ok_or_else(|| Error::custom(format!("{text:?} is no BigDecimal")))?;
                return Ok(Self::new(
                    Class::NotFinal(name),
                    Body::Literal(number.into()),
                ));
            }
            _ => match Class::named(name) {
                Class::Unnamed(_) => {}
                class => self.class = class,
            },
        }
        Ok(self)
    }
}
