//! Reading the parts of a reply.

use fred::types::Resp3Frame;

/// A reply from Redis, such as that of a [script](crate::RScript).
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum RedisValue {
    /// No value. Lua's `nil` and `false` give this.
    Nil,
    /// Lua's numbers give this, without their fractions, and `true` gives 1.
    Integer(i64),
    /// A string, or a status such as `OK`.
    Bytes(Vec<u8>),
    /// A Lua table gives this, up to its first `nil`.
    List(Vec<RedisValue>),
}

impl RedisValue {
    /// An integer, or a string that has one in decimal.
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            Self::Bytes(bytes) => str::from_utf8(bytes).ok()?.parse().ok(),
            _ => None,
        }
    }

    /// The bytes of a string.
    pub fn into_bytes(self) -> Option<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// A string that is UTF-8, or an integer in decimal.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Integer(number) => Some(number.to_string()),
            other => String::from_utf8(other.into_bytes()?).ok(),
        }
    }

    /// The items of a list.
    pub fn into_list(self) -> Option<Vec<Self>> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }
}

pub(super) fn value(frame: &Resp3Frame) -> Option<RedisValue> {
    match frame {
        Resp3Frame::Null => Some(RedisValue::Nil),
        Resp3Frame::Number { data, .. } => Some(RedisValue::Integer(*data)),
        Resp3Frame::Array { .. } | Resp3Frame::Push { .. } => {
            values(items(frame)).map(RedisValue::List)
        }
        // A user's script may put one into its list.
        Resp3Frame::SimpleError { data, .. } => Some(RedisValue::Bytes(data.as_bytes().into())),
        _ => Some(RedisValue::Bytes(bytes(frame)?.into())),
    }
}

pub(super) fn values(frames: &[Resp3Frame]) -> Option<Vec<RedisValue>> {
    frames.iter().map(value).collect()
}

pub(super) fn number(frame: &Resp3Frame) -> Option<i64> {
    match frame {
        Resp3Frame::Number { data, .. } => Some(*data),
        _ => text(frame)?.parse().ok(),
    }
}

pub(super) fn text(frame: &Resp3Frame) -> Option<&str> {
    str::from_utf8(bytes(frame)?).ok()
}

pub(super) fn bytes(frame: &Resp3Frame) -> Option<&[u8]> {
    match frame {
        Resp3Frame::BlobString { data, .. } | Resp3Frame::SimpleString { data, .. } => Some(data),
        _ => None,
    }
}

/// None, if it is not a list.
pub(super) fn items(frame: &Resp3Frame) -> &[Resp3Frame] {
    match frame {
        Resp3Frame::Array { data, .. } => data,
        // The driver takes even a nested list for a message if it looks like one, and puts a word in front of it.
        Resp3Frame::Push { data, .. } => data.get(1..).unwrap_or_default(),
        _ => &[],
    }
}

/// From a list of names and values.
pub(super) fn field<'a>(entry: &'a Resp3Frame, name: &str) -> Option<&'a Resp3Frame> {
    let mut pairs = items(entry).chunks_exact(2);
    pairs
        .find(|pair| text(&pair[0]) == Some(name))
        .map(|pair| &pair[1])
}

/// The reply to `INFO`. It has no fields if the server refuses the command.
#[derive(Default)]
pub(super) struct Info(pub String);

impl Info {
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':'))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields()
            .find(|field| field.0 == name)
            .map(|field| field.1)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }
}

/// From a value of `INFO` such as `keys=7,expires=2`.
pub(super) fn property<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    let mut properties = value.split(',');
    properties.find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
}
