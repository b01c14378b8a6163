//! Telling from stored bytes which of Java's codecs wrote them.

use super::kryo;

/// How a stream of Java serialization starts.
pub(in crate::data) const SERIALIZATION_HEADER: &[u8] = b"\xac\xed\x00\x05";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Format {
    Kryo,
    JavaSerialization,
    /// A JSON string, or JSON with Java's type names. Other JSON counts as text, since people store it as text too.
    Jackson,
    Text,
}

impl Format {
    /// `None` for bytes that look like none of them.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(SERIALIZATION_HEADER) {
            return Some(Self::JavaSerialization);
        }
        let is_text = is_text(bytes);
        // A tab is also Kryo's tag for a Long, and a newline that for a Double. Where both readings fit, text is the
        // likelier one, except for a tab and one character: those are the Longs up to 63.
        if (!is_text || bytes.len() == 2) && kryo::class_of(bytes).is_some() {
            Some(Self::Kryo)
        } else if is_json_string(bytes) || has_type_names(bytes) {
            Some(Self::Jackson)
        } else {
            is_text.then_some(Self::Text)
        }
    }

    /// What an error tells the user who has met such bytes.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Kryo => {
                "It looks like the work of Kryo5Codec, Java's default, which `KryoCodec` reads"
            }
            Self::JavaSerialization => "It looks like Java serialization, which only Java reads",
            Self::Jackson => "It looks like the work of Jackson, which `JacksonCodec` reads",
            Self::Text => {
                "It looks like text, which `StringCodec` reads, or `JsonCodec` if it is JSON"
            }
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    let is_binary = |byte: &u8| *byte < b'\t';
    str::from_utf8(bytes).is_ok() && !bytes.iter().any(is_binary)
}

fn is_json_string(bytes: &[u8]) -> bool {
    let [b'"', inner @ .., b'"'] = bytes else {
        return false;
    };
    let mut rest = inner;
    loop {
        rest = match rest {
            [] => return is_text(inner),
            [b'\\', escape, rest @ ..] if br#""\/bfnrtu"#.contains(escape) => rest,
            [b'\\' | b'"' | ..b' ', ..] => return false,
            [_, rest @ ..] => rest,
        };
    }
}

/// Whether this is JSON that starts as `["class",` or has a `"@class"` property.
pub(super) fn has_type_names(bytes: &[u8]) -> bool {
    let ([b'{', .., b'}'] | [b'[', .., b']'], Ok(text)) = (bytes, str::from_utf8(bytes)) else {
        return false;
    };
    let first = text.strip_prefix("[\"").and_then(|it| it.split_once("\","));
    first.is_some_and(|(name, _)| is_class_name(name)) || text.contains(r#""@class":""#)
}

/// Whether this is the name of an array class, or of a capitalized class in a package, so that a host name is not one.
pub(super) fn is_class_name(name: &str) -> bool {
    if name.starts_with('[') {
        let element = name.trim_start_matches('[');
        let class = element
            .strip_prefix('L')
            .and_then(|it| it.strip_suffix(';'));
        return class.is_some_and(is_in_package)
            || matches!(element, "B" | "C" | "D" | "F" | "I" | "J" | "S" | "Z");
    }
    is_in_package(name)
}

fn is_in_package(name: &str) -> bool {
    let is_identifier = |part: &str| {
        let is_allowed = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$');
        part.starts_with(|it: char| !it.is_numeric()) && part.chars().all(is_allowed)
    };
    let class = name.rsplit_once('.').map(|(_, class)| class);
    class.is_some_and(|it| it.starts_with(char::is_uppercase)) && name.split('.').all(is_identifier)
}
