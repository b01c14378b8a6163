//! Which bytes each codec takes for the work of another.

use ferrisson::codec::{ByteArrayCodec, Codec, KryoCodec, LongCodec, StringCodec};

use super::{kryo_class, kryo_list};

const KRYO_STRING: &[u8] = b"\x03hell\xef";
const KRYO_INTEGER: &[u8] = b"\x02\x02";
const KRYO_LONG: &[u8] = b"\x09\x54";
const SERIALIZED: &[u8] = b"\xac\xed\0\x05t\0\x01a";
const TYPED_LONG: &[u8] = br#"["java.lang.Long",5]"#;
const TYPED_OBJECT: &[u8] = br#"{"@class":"a.O","id":7}"#;

#[track_caller]
fn assert_tells(codec: impl Codec, foreign: &[&[u8]], own: &[&[u8]]) {
    for bytes in foreign {
        assert!(codec.is_foreign(bytes), "{}", bytes.escape_ascii());
    }
    for bytes in own {
        assert!(!codec.is_foreign(bytes), "{}", bytes.escape_ascii());
    }
}

#[test]
fn text_is_told_from_what_java_codecs_write() {
    let object = &kryo_class("a.Order");
    let foreign = [
        KRYO_STRING,
        KRYO_INTEGER,
        KRYO_LONG,
        object,
        SERIALIZED,
        TYPED_LONG,
        TYPED_OBJECT,
        br#""a\"b""#,
    ];
    let own = [
        "",
        "7",
        "\tindented",
        "\n8 letter",
        "\téa",
        "\u{3}cut",
        r#""a" or "b""#,
        r#"{"id":7}"#,
        r#"["example.com",1]"#,
    ]
    .map(str::as_bytes);
    assert_tells(StringCodec, &foreign, &own);
    assert_tells(LongCodec, &foreign, &own);
    assert_tells(ByteArrayCodec, &[], &foreign);
}

#[test]
fn kryo_is_told_from_other_formats_and_other_classes() {
    let list = &kryo_list(b"\x82\x02\0\x02");
    assert_tells(
        KryoCodec::<String>::new(),
        &[
            b"",
            b"hello",
            br#""hello""#,
            SERIALIZED,
            KRYO_LONG,
            list,
            &kryo_class("a.Order"),
        ],
        &[KRYO_STRING, b"\x03hel", b"\0", b"\xff"],
    );
    assert_tells(
        KryoCodec::<i64>::new(),
        &[KRYO_INTEGER, b"7"],
        &[KRYO_LONG, b"\x09", b"\x09\x80", b"\x09\xc3\xa9\x41"],
    );
    assert_tells(
        KryoCodec::<Vec<String>>::new(),
        &[KRYO_STRING],
        &[list, &kryo_list(b"")],
    );
}

#[cfg(feature = "json")]
#[test]
fn json_is_told_from_other_formats_and_other_type_names() {
    use ferrisson::codec::jackson::Dialect;
    use ferrisson::codec::{JacksonCodec, JsonCodec};

    #[derive(serde::Deserialize, serde::Serialize)]
    #[serde(rename = "a.O")]
    struct Order {
        id: i32,
    }

    assert_tells(
        JacksonCodec::<i64>::new(),
        &[b"5", KRYO_LONG, SERIALIZED, b"hello"],
        &[TYPED_LONG, b"true"],
    );
    assert_tells(
        JacksonCodec::<i64>::with_dialect(Dialect::SpringGeneric),
        &[TYPED_LONG],
        &[b"5"],
    );
    assert_tells(
        JacksonCodec::<Order>::new(),
        &[br#"{"id":7}"#, br#"{"@class":"a.Other","id":7}"#],
        &[
            TYPED_OBJECT,
            br#"{"id":7,"@class":"a.O"}"#,
            br#"{"@class":"a.O"}"#,
            br#"{"@class":"#,
            b"",
        ],
    );
    assert_tells(
        JsonCodec::<Order>::new(),
        &[TYPED_OBJECT, KRYO_STRING, b"hello"],
        &[br#"{"id":7}"#, b"{}", br#"{"id""#, br#""hello""#],
    );
    assert_tells(JsonCodec::<serde_json::Value>::new(), &[], &[TYPED_OBJECT]);
}
