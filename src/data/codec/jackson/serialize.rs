//! From a serde type to a [`Node`].

use std::any::type_name;
use std::collections::{BTreeSet, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{self, Error as _, Impossible, Serialize};
use serde_json::{Error, Result};
use uuid::Uuid;

use super::class::{self, Class};
use super::node::{Body, Node};
use crate::java_double::java_double;

pub fn node_of<T: Serialize + ?Sized>(value: &T) -> Result<Node> {
    let node = value.serialize(Builder)?;
    if is_same_type::<T, Uuid>() {
        return node.named(class::UUID);
    }
    Ok(node)
}

/// Ignores references and type arguments. Serde shows a set as any sequence and a UUID as any string, and only the
/// type's name tells them apart.
fn is_same_type<A: ?Sized, B>() -> bool {
    let path = |name: &'static str| name.trim_start_matches('&').split('<').next();
    path(type_name::<A>()) == path(type_name::<B>())
}

fn literal(class: Class, value: impl ToString) -> Result<Node> {
    Ok(Node::new(class, Body::Literal(value.to_string())))
}

fn text(class: Class, value: impl Into<String>) -> Result<Node> {
    Ok(Node::new(class, Body::Text(value.into())))
}

fn floating(class: Class, number: f64) -> Result<Node> {
    match number {
        f64::INFINITY => text(class, "Infinity"),
        f64::NEG_INFINITY => text(class, "-Infinity"),
        _ if number.is_nan() => text(class, "NaN"),
        _ => literal(class, java_double(number)),
    }
}

struct Builder;

macro_rules! literals {
    ($($method:ident($rust:ty): $class:expr;)*) => {$(
        fn $method(self, value: $rust) -> Result<Node> {
            literal($class, value)
        }
    )*};
}

impl ser::Serializer for Builder {
    type Ok = Node;
    type Error = Error;
    type SerializeSeq = Elements;
    type SerializeTuple = Elements;
    type SerializeTupleStruct = Elements;
    type SerializeTupleVariant = Impossible<Node, Error>;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Entries;

    literals! {
        serialize_bool(bool): Class::Natural;
        serialize_i8(i8): Class::Final("java.lang.Byte");
        serialize_i16(i16): Class::Final("java.lang.Short");
        serialize_i32(i32): Class::Natural;
        serialize_i64(i64): Class::PrimitiveLong;
        serialize_i128(i128): Class::NotFinal("java.math.BigInteger");
        serialize_u8(u8): Class::Natural;
        serialize_u16(u16): Class::Natural;
        serialize_u32(u32): Class::PrimitiveLong;
        serialize_u128(u128): Class::NotFinal("java.math.BigInteger");
    }

    fn serialize_u64(self, number: u64) -> Result<Node> {
        let too_large = |_| Error::custom(format!("{number} is too large for a Long"));
        self.serialize_i64(number.try_into().map_err(too_large)?)
    }

    fn serialize_f32(self, number: f32) -> Result<Node> {
        // A cast would add digits that the shortest text of the `f32` does not have.
        let number = number.to_string().parse().map_err(Error::custom)?;
        floating(Class::Final("java.lang.Float"), number)
    }

    fn serialize_f64(self, number: f64) -> Result<Node> {
        floating(Class::Natural, number)
    }

    fn serialize_char(self, character: char) -> Result<Node> {
        text(Class::Final("java.lang.Character"), character)
    }

    fn serialize_str(self, value: &str) -> Result<Node> {
        text(Class::Natural, value)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Node> {
        text(Class::Final(class::BYTES), BASE64_STANDARD.encode(bytes))
    }

    fn serialize_none(self) -> Result<Node> {
        Ok(Node::new(Class::Natural, Body::Null))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Node> {
        node_of(value).map(Node::boxed)
    }

    fn serialize_unit(self) -> Result<Node> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<Node> {
        Ok(Node::new(Class::named(name), Body::Fields(Vec::new())))
    }

    fn serialize_unit_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Node> {
        text(Class::Enum(name), variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<Node> {
        node_of(value)?.named(name)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Node> {
        Ok(Node::new(Class::named(variant), node_of(value)?.body))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Elements> {
        Ok(Elements("java.util.ArrayList", Vec::new()))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<Node> {
        let is_set = is_same_type::<I, HashSet<()>>() || is_same_type::<I, BTreeSet<()>>();
        if !is_set && is_same_type::<I::Item, u8>() {
            let byte = |item| serde_json::from_value(serde_json::to_value(item)?);
            let bytes: Result<Vec<u8>> = items.into_iter().map(byte).collect();
            return self.serialize_bytes(&bytes?);
        }
        let mut elements = self.serialize_seq(None)?;
        if is_set {
            elements.0 = "java.util.HashSet";
        }
        for item in items {
            ser::SerializeSeq::serialize_element(&mut elements, &item)?;
        }
        ser::SerializeSeq::end(elements)
    }

    fn serialize_tuple(self, _: usize) -> Result<Elements> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Elements> {
        match Class::named(name) {
            Class::Unnamed(_) => self.serialize_seq(None),
            _ => Ok(Elements(name, Vec::new())),
        }
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        Err(Error::custom(format!(
            "Java has nothing like the tuple variant `{name}::{variant}`"
        )))
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Entries> {
        // A struct with `#[serde(flatten)]` comes as a map of unknown length, without its name.
        Ok(Entries::new(length.map(|_| "java.util.HashMap")))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        items: I,
    ) -> Result<Node> {
        let mut entries = self.serialize_map(Some(0))?;
        for (key, value) in items {
            ser::SerializeMap::serialize_entry(&mut entries, &key, &value)?;
        }
        ser::SerializeMap::end(entries)
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Entries> {
        Ok(Entries::new(Some(name)))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Entries> {
        self.serialize_struct(variant, length)
    }
}

/// The name of a sequence's class, and its elements so far.
struct Elements(&'static str, Vec<Node>);

macro_rules! sequences {
    ($($kind:ident::$method:ident),*) => {$(
        impl ser::$kind for Elements {
            type Ok = Node;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, element: &T) -> Result<()> {
                self.1.push(node_of(element)?.boxed());
                Ok(())
            }

            fn end(self) -> Result<Node> {
                Ok(Node::new(Class::named(self.0), Body::List(self.1)))
            }
        }
    )*};
}

sequences!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);

/// The entries of a map, or the fields of a struct.
struct Entries {
    /// `None` for a struct with flattened fields.
    name: Option<&'static str>,
    entries: Vec<(String, Node)>,
    /// The key whose value comes next.
    key: String,
}

impl Entries {
    fn new(name: Option<&'static str>) -> Self {
        Self {
            name,
            entries: Vec::new(),
            key: String::new(),
        }
    }
}

impl ser::SerializeMap for Entries {
    type Ok = Node;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let (Body::Text(key) | Body::Literal(key)) = node_of(key)?.body else {
            return Err(Error::custom(
                "a key in JSON must be a string, a number or a boolean",
            ));
        };
        self.key = key;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.entries
            .push((std::mem::take(&mut self.key), node_of(value)?));
        Ok(())
    }

    fn end(self) -> Result<Node> {
        let Some(name) = self.name else {
            return Ok(Node::new(Class::Flattened, Body::Fields(self.entries)));
        };
        let entries = self.entries.into_iter().map(|(key, it)| (key, it.boxed()));
        Ok(Node::new(Class::named(name), Body::Map(entries.collect())))
    }
}

macro_rules! structs {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Entries {
            type Ok = Node;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                ser::SerializeMap::serialize_entry(self, name, value)
            }

            fn end(self) -> Result<Node> {
                Ok(Node::new(self.name.map_or(Class::Flattened, Class::named), Body::Fields(self.entries)))
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);
