//! Telling from stored bytes which of Java's codecs wrote them.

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
        match bytes {
            [0xac, 0xed, 0, 5, ..] => Some(Self::JavaSerialization),
            [1..=10, ..] => Some(Self::Kryo),
            [b'"', .., b'"'] => Some(Self::Jackson),
            _ => str::from_utf8(bytes).ok().map(|_| Self::Text),
        }
    }

    /// What an error tells the user who has met such bytes.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Kryo => "It looks like the work of Kryo5Codec, Java's default, which `KryoCodec` reads",
            Self::JavaSerialization => "It looks like Java serialization, which only Java reads",
            Self::Jackson => "It looks like the work of Jackson, which `JacksonCodec` reads",
            Self::Text => "It looks like text, which `StringCodec` reads, or `JsonCodec` if it is JSON",
        }
    }
}

/// A finite number as Java prints a `double`, such as `1.0`, `0.03` or `1.0E-4`.
pub(crate) fn java_double(number: f64) -> String {
    let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
    let text = if is_plain {
        number.to_string()
    } else {
        format!("{number:E}")
    };
    let (digits, exponent) = text.split_at(text.find('E').unwrap_or(text.len()));
    let fraction = if digits.contains('.') { "" } else { ".0" };
    format!("{digits}{fraction}{exponent}")
}
