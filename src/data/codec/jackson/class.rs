//! Java's classes, and where each dialect writes their names.

use super::Dialect;

/// The property that names an object's class.
pub const PROPERTY: &str = "@class";

pub const OBJECT: &str = "java.lang.Object";
pub const LONG: &str = "java.lang.Long";
pub const UUID: &str = "java.util.UUID";
pub const DATE: &str = "java.util.Date";
pub const BIG_DECIMAL: &str = "java.math.BigDecimal";
pub const BYTES: &str = "[B";

/// Where a value stands, which says what Java has declared of its type.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Place {
    Top,
    /// A field or an element of the value's own type.
    Declared,
    /// A field or an element of the type `Object`.
    Undeclared,
}

#[derive(Clone, Copy)]
pub enum Class {
    /// String, Integer, Double and Boolean, which Java tells by their JSON.
    Natural,
    /// A `long` if it is a field, and else a `Long`.
    PrimitiveLong,
    Enum(&'static str),
    Final(&'static str),
    NotFinal(&'static str),
    /// The Rust type with this name, which has none in Java.
    Unnamed(&'static str),
    /// A struct with flattened fields, whose name serde does not pass on.
    Flattened,
}

impl Class {
    /// The class that serde's name for a type gives.
    pub fn named(name: &'static str) -> Self {
        match name.strip_prefix("final ") {
            Some(name) => Self::Final(name),
            None if name.starts_with('[') || matches!(name, LONG | UUID) => Self::Final(name),
            None if name.contains('.') => Self::NotFinal(name),
            None => Self::Unnamed(name),
        }
    }

    /// The type name to write, if Java expects one. It reads strictly: a name too many is an error as well.
    pub fn type_name(
        self,
        dialect: Dialect,
        place: Place,
        is_scalar: bool,
    ) -> Result<Option<&'static str>, String> {
        let name = match self {
            Self::Natural => return Ok(None),
            Self::PrimitiveLong if place == Place::Declared => return Ok(None),
            Self::Enum(_) if place != Place::Undeclared => return Ok(None),
            Self::PrimitiveLong => LONG,
            Self::Final(name) => name,
            Self::NotFinal(name) => return Ok(Some(name)),
            Self::Enum(name) => return Self::named(name).type_name(dialect, place, is_scalar),
            Self::Unnamed(name) => {
                return Err(format!(
                    "`{name}` has no Java class: give it one with #[serde(rename = \"com.example.{name}\")]"
                ));
            }
            Self::Flattened => {
                return Err(
                    "a struct with #[serde(flatten)] has no Java class: put it in a newtype with \
                            #[serde(rename = \"com.example.Name\")]"
                        .into(),
                );
            }
        };
        let is_in_jdk = name.trim_start_matches("[L").starts_with("java") || !name.contains('.');
        let is_written = match name {
            _ if place == Place::Undeclared => true,
            LONG => matches!(dialect, Dialect::Redisson | Dialect::Redisson3),
            UUID => matches!(dialect, Dialect::Redisson | Dialect::RedissonJackson3),
            // Java leaves this name out, and then cannot read its own value.
            _ if place == Place::Top && !is_scalar => true,
            _ => dialect == Dialect::SpringGeneric && !is_in_jdk,
        };
        Ok(is_written.then_some(name))
    }
}
