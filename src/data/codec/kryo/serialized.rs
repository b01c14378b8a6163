//! The unmodifiable views of `java.util.Collections`, which Kryo stores in Java serialization.

use std::rc::Rc;

use uuid::Uuid;

use super::class::{self, Body, Layout};
use super::input::Input;
use super::value::Value;
use crate::data::codec::format::SERIALIZATION_HEADER;
use crate::data::codec::{CodecError, deeper};

const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const ARRAY: u8 = 0x75;
const BLOCK: u8 = 0x77;
const END: u8 = 0x78;
const LONG_STRING: u8 = 0x7c;
const FIRST_HANDLE: usize = 0x7e_0000;
const WRITES_EXTRAS: u8 = 1;

/// What `List.of`, `Set.of` and `Map.of` are stored as. Its one field says which.
const IMMUTABLE: &str = "java.util.CollSer";
const IMMUTABLE_MAP: i32 = 3;

const MALFORMED: &str = "the Java serialization inside the Kryo value is malformed";

/// The views of one class inside one Kryo value continue the same stream.
#[derive(Default)]
pub struct Stream<'a> {
    has_begun: bool,
    handles: Vec<Handle<'a>>,
}

/// What a reference can point to.
#[derive(Clone)]
enum Handle<'a> {
    Class(Rc<Class>),
    /// A scalar or an empty collection.
    Leaf(Value<'a>),
    /// A collection with elements, or something that is still being read. Copies of these could grow without bound.
    Other,
}

struct Class {
    name: String,
    /// The type code of each field.
    fields: Vec<u8>,
    /// Whether more data follows the fields.
    has_extras: bool,
    parent: Option<Rc<Class>>,
    /// How many classes it extends.
    depth: usize,
}

/// The data of one object. A field is `None` if it refers to a collection that was read before.
#[derive(Default)]
struct Data<'a> {
    fields: Vec<Option<Value<'a>>>,
    extras: Vec<Value<'a>>,
}

impl<'a> Stream<'a> {
    pub fn read(&mut self, input: &mut Input<'a>, depth: usize) -> Result<Value<'a>, CodecError> {
        if !self.has_begun && input.take(SERIALIZATION_HEADER.len())? != SERIALIZATION_HEADER {
            return Err(MALFORMED.into());
        }
        self.has_begun = true;
        required(self.content(input, depth)?)
    }

    fn content(
        &mut self,
        input: &mut Input<'a>,
        depth: usize,
    ) -> Result<Option<Value<'a>>, CodecError> {
        input.allow(1)?;
        let code = input.byte()?;
        let class = match code {
            NULL => return Ok(Some(Value::Null)),
            REFERENCE => return self.copy(input),
            STRING | LONG_STRING => None,
            OBJECT | ARRAY => Some(self.class(input, depth)?.ok_or(MALFORMED)?),
            _ => return Err(MALFORMED.into()),
        };
        let handle = self.new_handle();
        let value = match class {
            None => Value::String(text(input, if code == STRING { 2 } else { 8 })?.into()),
            Some(class) if code == ARRAY => self.array(&class, input, deeper(depth)?)?,
            Some(class) => self.object(&class, input, deeper(depth)?)?,
        };
        if !matches!(&value, Value::List(it) | Value::Map(it) if !it.is_empty()) {
            allow_copy(&value, input)?;
            self.handles[handle] = Handle::Leaf(value.clone());
        }
        Ok(Some(value))
    }

    fn new_handle(&mut self) -> usize {
        self.handles.push(Handle::Other);
        self.handles.len() - 1
    }

    fn follow(&self, input: &mut Input<'a>) -> Result<Handle<'a>, CodecError> {
        let index = number(input, 4)?.checked_sub(FIRST_HANDLE);
        let handle = index.and_then(|it| self.handles.get(it));
        Ok(handle.ok_or(MALFORMED)?.clone())
    }

    fn copy(&self, input: &mut Input<'a>) -> Result<Option<Value<'a>>, CodecError> {
        let Handle::Leaf(value) = self.follow(input)? else {
            return Ok(None);
        };
        allow_copy(&value, input)?;
        Ok(Some(value))
    }

    fn class(
        &mut self,
        input: &mut Input<'a>,
        depth: usize,
    ) -> Result<Option<Rc<Class>>, CodecError> {
        match input.byte()? {
            NULL => Ok(None),
            CLASS => self.new_class(input, deeper(depth)?).map(Some),
            REFERENCE => match self.follow(input)? {
                Handle::Class(class) => Ok(Some(class)),
                _ => Err(MALFORMED.into()),
            },
            _ => Err(MALFORMED.into()),
        }
    }

    fn new_class(&mut self, input: &mut Input<'a>, depth: usize) -> Result<Rc<Class>, CodecError> {
        let name = text(input, 2)?;
        let [_version @ .., flags] = input.array::<9>()?;
        let handle = self.new_handle();
        let mut fields = Vec::new();
        for _ in 0..number(input, 2)? {
            let code = input.byte()?;
            let _name = text(input, 2)?;
            if matches!(code, b'L' | b'[') {
                let _type = self.content(input, depth)?;
            }
            fields.push(code);
        }
        if input.byte()? != END {
            return Err(MALFORMED.into());
        }
        let parent = self.class(input, depth)?;
        let class = Rc::new(Class {
            name,
            fields,
            has_extras: flags & WRITES_EXTRAS != 0,
            depth: parent.as_ref().map_or(Ok(0), |it| deeper(it.depth))?,
            parent,
        });
        self.handles[handle] = Handle::Class(class.clone());
        Ok(class)
    }

    fn array(
        &mut self,
        class: &Class,
        input: &mut Input<'a>,
        depth: usize,
    ) -> Result<Value<'a>, CodecError> {
        let length = number(input, 4)?;
        match class.name.as_str() {
            class::BYTES => Ok(Value::Bytes(input.take(length)?)),
            name if name.ends_with(';') => {
                let elements = (0..length).map(|_| required(self.content(input, depth)?));
                elements.collect::<Result<_, _>>().map(Value::List)
            }
            name => Err(class::unreadable(name)),
        }
    }

    fn object(
        &mut self,
        class: &Class,
        input: &mut Input<'a>,
        depth: usize,
    ) -> Result<Value<'a>, CodecError> {
        let body = match class.name.as_str() {
            IMMUTABLE => Body::Elements(Layout::Immutable),
            // It stores its locks as well.
            "java.util.concurrent.ConcurrentHashMap" => return Err(class::unreadable(&class.name)),
            name => Body::of(name)?,
        };
        let mut data = Data::default();
        let classes: Vec<_> =
            std::iter::successors(Some(class), |it| it.parent.as_deref()).collect();
        for class in classes.into_iter().rev() {
            self.add_data(class, &mut data, input, depth)?;
        }
        data.into_value(body)
    }

    fn add_data(
        &mut self,
        class: &Class,
        data: &mut Data<'a>,
        input: &mut Input<'a>,
        depth: usize,
    ) -> Result<(), CodecError> {
        for code in &class.fields {
            data.fields.push(match code {
                b'L' | b'[' => self.content(input, depth)?,
                _ => Some(primitive(*code, input)?),
            });
        }
        if !class.has_extras {
            return Ok(());
        }
        loop {
            match input.rest().first() {
                Some(&END) => return input.byte().map(drop),
                // Sizes and capacities, which the elements make redundant.
                Some(&BLOCK) => {
                    let [_, length] = input.array()?;
                    input.take(length.into())?;
                }
                _ => data.extras.push(required(self.content(input, depth)?)?),
            }
        }
    }
}

impl<'a> Data<'a> {
    fn into_value(self, body: Body) -> Result<Value<'a>, CodecError> {
        let Self { fields, mut extras } = self;
        let all = |fields: Vec<_>| fields.into_iter().map(required).collect::<Result<_, _>>();
        Ok(match (body, fields.as_slice()) {
            (Body::Uuid, [Some(Value::Long(low)), Some(Value::Long(high))]) => Value::Uuid(
                Uuid::from_u64_pair(high.cast_unsigned(), low.cast_unsigned()),
            ),
            (Body::Elements(Layout::Fixed(_)), _) => Value::List(all(fields)?),
            (Body::Entries(Layout::Fixed(_)), _) => Value::Map(all(fields)?),
            // The first field of a box, of a view and of `Arrays.asList` is all that it holds.
            (Body::Tagged(_) | Body::Serialized, _)
            | (Body::Elements(_), [Some(Value::List(_))]) => {
                required(fields.into_iter().next().ok_or(MALFORMED)?)?
            }
            (Body::Entries(_), _)
            | (Body::Elements(Layout::Immutable), [Some(Value::Integer(IMMUTABLE_MAP))]) => {
                Value::Map(extras)
            }
            (Body::Elements(Layout::Sorted), _) if !extras.is_empty() => {
                let _comparator = extras.remove(0);
                Value::List(extras)
            }
            (Body::Elements(_), _) => Value::List(extras),
            (Body::Bytes | Body::Uuid, _) => return Err(MALFORMED.into()),
        })
    }
}

/// A reference takes five bytes, however long the string that it repeats, so each copy counts toward the limit.
fn allow_copy(leaf: &Value<'_>, input: &mut Input<'_>) -> Result<(), CodecError> {
    let size = match leaf {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    input.allow(size / size_of::<Value>())
}

fn required(value: Option<Value<'_>>) -> Result<Value<'_>, CodecError> {
    Ok(value.ok_or(
        "KryoCodec cannot read an unmodifiable view of a collection that the value holds twice",
    )?)
}

fn primitive<'a>(code: u8, input: &mut Input<'a>) -> Result<Value<'a>, CodecError> {
    Ok(match code {
        b'Z' => Value::Boolean(input.boolean()?),
        b'B' => Value::Byte(input.byte()?.cast_signed()),
        b'C' => input.take(2).map(|_| Value::Character)?,
        b'S' => Value::Short(i16::from_be_bytes(input.array()?)),
        b'I' => Value::Integer(i32::from_be_bytes(input.array()?)),
        b'J' => Value::Long(i64::from_be_bytes(input.array()?)),
        b'F' => Value::Float(f32::from_be_bytes(input.array()?)),
        b'D' => Value::Double(f64::from_be_bytes(input.array()?)),
        _ => return Err(MALFORMED.into()),
    })
}

/// An unsigned big-endian number of `width` bytes.
fn number(input: &mut Input<'_>, width: usize) -> Result<usize, CodecError> {
    let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    Ok(input.take(width)?.iter().fold(0, append).try_into()?)
}

/// A string, after its length in bytes as a number of that `width`.
fn text(input: &mut Input<'_>, width: usize) -> Result<String, CodecError> {
    let length = number(input, width)?;
    let (mut text, mut units) = (Input::new(input.take(length)?), Vec::new());
    while !text.rest().is_empty() {
        units.push(text.utf16_unit()?);
    }
    Ok(String::from_utf16(&units)?)
}
