//! Kryo and Jackson, beside Redisson's codecs and Spring's serializers.
//!
//! `CodecSamples.java` has Java's side of each value.

#[cfg(feature = "json")]
mod jackson;
mod kryo;

use std::borrow::Borrow;
use std::fmt::Debug;

use ferrisson::codec::Codec;
use uuid::Uuid;

use crate::fleet::Fleet;

const ID: Uuid = Uuid::from_u128(0x00112233_4455_6677_8899_aabbccddeeff);
const ESCAPES: &str = "\"\\/\u{8}\t\n\u{c}\r\0\u{1f}\u{7f}é中\u{2028}😀";
const DOUBLES: [f64; 9] = [
    0.0,
    -0.0,
    1.0,
    0.001,
    0.000_9,
    9_999_999.5,
    1e7,
    -1.25e300,
    f64::MAX,
];

/// One test, since starting Java takes most of its time.
#[tokio::test]
async fn each_side_reads_what_the_other_writes() {
    let fleet = &mut Fleet::start().await;
    kryo::share(fleet);
    #[cfg(feature = "json")]
    jackson::share(fleet);
}

/// The samples, as one of Java's codecs stores them.
struct Samples<'a> {
    fleet: &'a mut Fleet,
    java_codec: &'a str,
}

impl Samples<'_> {
    fn written_by_java(&mut self, name: &str) -> Vec<u8> {
        self.fleet
            .java
            .run(&["codec", "set", self.java_codec, name]);
        self.fleet.ask(&["GET", name])
    }

    /// Java's sample reads as `value`. Returns Java's bytes.
    #[track_caller]
    fn read<C: Codec<Value: Debug + PartialEq>>(
        &mut self,
        name: &str,
        codec: &C,
        value: &C::Value,
    ) -> Vec<u8> {
        let bytes = self.written_by_java(name);
        let context = format!("{name} of {}: {}", self.java_codec, bytes.escape_ascii());
        assert_eq!(&codec.decode(&bytes).expect(&context), value, "{context}");
        bytes
    }

    /// Java reads these bytes as its sample.
    fn write(&mut self, name: &str, bytes: &[u8]) {
        let mut server = redis::Client::open(self.fleet.server.url()).unwrap();
        redis::cmd("SET")
            .arg(name)
            .arg(bytes)
            .exec(&mut server)
            .unwrap();
        self.fleet
            .java
            .run(&["codec", "check", self.java_codec, name]);
    }

    /// Java's sample reads as `value`, which is written as the same bytes. Returns them.
    #[track_caller]
    fn compare<C>(&mut self, name: &str, codec: C, value: C::Value) -> Vec<u8>
    where
        C: Codec<Value: Borrow<C::Borrowed> + Debug + PartialEq>,
    {
        let theirs = self.read(name, &codec, &value);
        let ours = codec.encode(value.borrow()).unwrap();
        let [shown_ours, shown_theirs] = [&ours, &theirs].map(|it| it.escape_ascii().to_string());
        assert_eq!(shown_ours, shown_theirs, "{name} of {}", self.java_codec);
        assert!(!codec.is_foreign(&theirs), "{name} of {}", self.java_codec);
        ours
    }

    /// As `compare`, and Java reads the bytes back.
    #[track_caller]
    fn share<C>(&mut self, name: &str, codec: C, value: C::Value)
    where
        C: Codec<Value: Borrow<C::Borrowed> + Debug + PartialEq>,
    {
        let bytes = self.compare(name, codec, value);
        self.write(name, &bytes);
    }
}
