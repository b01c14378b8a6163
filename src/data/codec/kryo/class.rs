//! The Java classes that can be read, and how Kryo refers to each.

use crate::data::codec::CodecError;

pub const NULL: &str = "null";
pub const INTEGER: &str = "java.lang.Integer";
pub const STRING: &str = "java.lang.String";
pub const FLOAT: &str = "java.lang.Float";
pub const BOOLEAN: &str = "java.lang.Boolean";
pub const BYTE: &str = "java.lang.Byte";
pub const CHARACTER: &str = "java.lang.Character";
pub const SHORT: &str = "java.lang.Short";
pub const LONG: &str = "java.lang.Long";
pub const DOUBLE: &str = "java.lang.Double";
pub const BYTES: &str = "[B";
pub const UUID: &str = "java.util.UUID";
pub const LIST: &str = "java.util.ArrayList";
pub const SET: &str = "java.util.HashSet";
pub const MAP: &str = "java.util.HashMap";

/// The tag of every class that has none of its own. A name id follows it.
pub const NAMED: u8 = 1;

const TAGS: [(u8, &str); 10] = [
    (0, NULL),
    (2, INTEGER),
    (3, STRING),
    (4, FLOAT),
    (5, BOOLEAN),
    (6, BYTE),
    (7, CHARACTER),
    (8, SHORT),
    (9, LONG),
    (10, DOUBLE),
];

pub fn tag_of(class: &str) -> Option<u8> {
    TAGS.iter().find(|it| it.1 == class).map(|it| it.0)
}

pub fn with_tag(tag: u8) -> Option<&'static str> {
    TAGS.iter().find(|it| it.0 == tag).map(|it| it.1)
}

pub fn unreadable(class: &str) -> CodecError {
    let class = class.escape_debug();
    format!("KryoCodec cannot read the Java class {class}").into()
}

/// What the body of a class holds.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Body {
    /// That of the class with this tag.
    Tagged(u8),
    Bytes,
    Uuid,
    Elements(Layout),
    Entries(Layout),
    /// Java serialization.
    Serialized,
}

/// How a collection or a map is stored.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Layout {
    Counted,
    /// Has no byte that says whether any element is null.
    Immutable,
    /// Has a comparator after the count.
    Sorted,
    /// Has no count, since the class has this size.
    Fixed(u8),
}

impl Body {
    pub fn of(class: &str) -> Result<Self, CodecError> {
        use Layout::{Counted, Fixed, Immutable, Sorted};

        if let Some(tag) = tag_of(class) {
            return Ok(Self::Tagged(tag));
        }
        Ok(match class.strip_prefix("java.util.").unwrap_or_default() {
            _ if class == BYTES => Self::Bytes,
            "UUID" => Self::Uuid,
            "ArrayList" | "LinkedList" | "Arrays$ArrayList" | "HashSet" | "LinkedHashSet" => {
                Self::Elements(Counted)
            }
            "ImmutableCollections$List12"
            | "ImmutableCollections$ListN"
            | "ImmutableCollections$Set12"
            | "ImmutableCollections$SetN" => Self::Elements(Immutable),
            "TreeSet" => Self::Elements(Sorted),
            "Collections$EmptyList" | "Collections$EmptySet" => Self::Elements(Fixed(0)),
            "Collections$SingletonList" | "Collections$SingletonSet" => Self::Elements(Fixed(1)),
            "HashMap"
            | "LinkedHashMap"
            | "concurrent.ConcurrentHashMap"
            | "ImmutableCollections$Map1"
            | "ImmutableCollections$MapN" => Self::Entries(Counted),
            "TreeMap" => Self::Entries(Sorted),
            "Collections$EmptyMap" => Self::Entries(Fixed(0)),
            "Collections$SingletonMap" => Self::Entries(Fixed(1)),
            name if name.starts_with("Collections$Unmodifiable") => Self::Serialized,
            _ => return Err(unreadable(class)),
        })
    }

    /// Whether the body starts with a count, where 0 means null. In a list with nulls, any other body needs a marker.
    pub fn has_own_null(self) -> bool {
        match self {
            Self::Tagged(tag) => with_tag(tag) == Some(STRING),
            Self::Bytes => true,
            Self::Elements(layout) | Self::Entries(layout) => !matches!(layout, Layout::Fixed(_)),
            Self::Uuid | Self::Serialized => false,
        }
    }
}
