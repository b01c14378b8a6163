//! The codecs alone, with no server. `tests/interop` compares their bytes with Java's.

mod foreign;
#[cfg(feature = "json")]
mod jackson;
mod kryo;
mod properties;

use std::fmt::Debug;

use ferrisson::codec::{Codec, CodecError, KryoCodec, KryoValue};

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T, CodecError>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

/// The start of a Kryo value of this class.
fn kryo_class(name: &str) -> Vec<u8> {
    let mut bytes = [b"\x01\x00", name.as_bytes()].concat();
    *bytes.last_mut().unwrap() |= 0x80;
    bytes
}

fn kryo_list(body: &[u8]) -> Vec<u8> {
    [&kryo_class("java.util.ArrayList"), body].concat()
}

fn kryo<T: KryoValue>(bytes: &[u8]) -> Result<T, CodecError> {
    KryoCodec::new().decode(bytes)
}
