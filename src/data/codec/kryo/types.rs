//! The Java class of each Rust type.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::iter;

use uuid::Uuid;

use super::class;
use super::value::Value;
use crate::data::codec::CodecError;

/// A type that [`KryoCodec`](super::KryoCodec) stores. It cannot be implemented outside this crate.
///
/// | Rust | Java |
/// |---|---|
/// | `String` | `String` |
/// | `i8`, `i16`, `i32`, `i64` | `Byte`, `Short`, `Integer`, `Long`. Each also reads the smaller ones. |
/// | `f32`, `f64` | `Float`, `Double`. `f64` reads both. |
/// | `bool` | `Boolean` |
/// | `Vec<u8>` | `byte[]` |
/// | [`Uuid`] | `UUID` |
/// | `Option<T>` | `T` or null |
/// | `Vec<T>` | `ArrayList`. It reads lists and sets. |
/// | `HashSet<T>`, `BTreeSet<T>` | `HashSet`. They read lists and sets. |
/// | `HashMap<K, V>`, `BTreeMap<K, V>` | `HashMap` |
pub trait KryoValue: Borrow<Self::Borrowed> + Sized + Sync {
    /// What is written, such as `str` for `String`.
    type Borrowed: Sync + ?Sized;

    #[doc(hidden)]
    const CLASS: &str;

    // Other crates cannot name `Value`, which keeps them from implementing the trait.
    #[doc(hidden)]
    fn to_value(borrowed: &Self::Borrowed) -> Value<'_>;

    #[doc(hidden)]
    fn from_value(value: Value<'_>) -> Result<Self, CodecError>;
}

fn value_of<T: KryoValue>(owned: &T) -> Value<'_> {
    T::to_value(owned.borrow())
}

fn mismatch<T>(value: &Value<'_>, expected: &str) -> Result<T, CodecError> {
    let found = match value {
        Value::List(_) => "a list or set",
        Value::Map(_) => "a map",
        _ => value.class(),
    };
    Err(format!("expected {expected}, found {found}").into())
}

macro_rules! scalars {
    ($($rust:ty: $class:ident, $variant:ident $(or $smaller:ident)*;)*) => {$(
        impl KryoValue for $rust {
            type Borrowed = Self;
            const CLASS: &str = class::$class;

            fn to_value(scalar: &Self) -> Value<'_> {
                Value::$variant(*scalar)
            }

            fn from_value(value: Value<'_>) -> Result<Self, CodecError> {
                match value {
                    Value::$variant(scalar) => Ok(scalar),
                    $(Value::$smaller(scalar) => Ok(scalar.into()),)*
                    _ => mismatch(&value, Self::CLASS),
                }
            }
        }
    )*};
}

scalars! {
    bool: BOOLEAN, Boolean;
    i8: BYTE, Byte;
    i16: SHORT, Short or Byte;
    i32: INTEGER, Integer or Short or Byte;
    i64: LONG, Long or Integer or Short or Byte;
    f32: FLOAT, Float;
    f64: DOUBLE, Double or Float;
    Uuid: UUID, Uuid;
}

macro_rules! buffers {
    ($($rust:ty, $borrowed:ty: $class:ident, $variant:ident;)*) => {$(
        impl KryoValue for $rust {
            type Borrowed = $borrowed;
            const CLASS: &str = class::$class;

            fn to_value(borrowed: &$borrowed) -> Value<'_> {
                Value::$variant(borrowed.into())
            }

            fn from_value(value: Value<'_>) -> Result<Self, CodecError> {
                match value {
                    Value::$variant(buffer) => Ok(buffer.into()),
                    _ => mismatch(&value, Self::CLASS),
                }
            }
        }
    )*};
}

buffers! {
    String, str: STRING, String;
    Vec<u8>, [u8]: BYTES, Bytes;
}

impl<T: KryoValue> KryoValue for Option<T> {
    type Borrowed = Self;
    const CLASS: &str = T::CLASS;

    fn to_value(option: &Self) -> Value<'_> {
        option.as_ref().map_or(Value::Null, value_of)
    }

    fn from_value(value: Value<'_>) -> Result<Self, CodecError> {
        (!value.is_null()).then(|| T::from_value(value)).transpose()
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $rust:ty, $borrowed:ty: $class:ident, $variant:ident;)*) => {$(
        impl<$($generics)*> KryoValue for $rust {
            type Borrowed = $borrowed;
            const CLASS: &str = class::$class;

            fn to_value(elements: &$borrowed) -> Value<'_> {
                Value::$variant(elements.iter().map(value_of).collect())
            }

            fn from_value(value: Value<'_>) -> Result<Self, CodecError> {
                match value {
                    Value::List(elements) => elements.into_iter().map(T::from_value).collect(),
                    _ => mismatch(&value, "a list or set"),
                }
            }
        }
    )*};
}

collections! {
    [T: KryoValue] Vec<T>, [T]: LIST, List;
    [T: KryoValue + Ord] BTreeSet<T>, Self: SET, Set;
    [T: KryoValue + Eq + Hash, S: BuildHasher + Default + Sync] HashSet<T, S>, Self: SET, Set;
}

macro_rules! maps {
    ($([$($generics:tt)*] $rust:ty;)*) => {$(
        impl<V: KryoValue, $($generics)*> KryoValue for $rust {
            type Borrowed = Self;
            const CLASS: &str = class::MAP;

            fn to_value(map: &Self) -> Value<'_> {
                Value::Map(map.iter().flat_map(|(key, it)| [value_of(key), value_of(it)]).collect())
            }

            fn from_value(value: Value<'_>) -> Result<Self, CodecError> {
                let mut items = match value {
                    Value::Map(items) if items.len() % 2 == 0 => items.into_iter(),
                    _ => return mismatch(&value, "a map of keys and values"),
                };
                iter::from_fn(|| items.next().zip(items.next()))
                    .map(|(key, it)| Ok((K::from_value(key)?, V::from_value(it)?)))
                    .collect()
            }
        }
    )*};
}

maps! {
    [K: KryoValue + Ord] BTreeMap<K, V>;
    [K: KryoValue + Eq + Hash, S: BuildHasher + Default + Sync] HashMap<K, V, S>;
}
