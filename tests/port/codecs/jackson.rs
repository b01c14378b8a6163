//! What `JacksonCodec` accepts and refuses.

use std::collections::BTreeMap;

use ferrisson::codec::jackson::{self, Dialect};
use ferrisson::codec::{Codec, CodecError, JacksonCodec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::assert_fails;

fn read<T: Serialize + DeserializeOwned + Sync>(json: &str) -> Result<T, CodecError> {
    JacksonCodec::new().decode(json.as_bytes())
}

fn write<T: Serialize + DeserializeOwned + Sync>(value: T) -> Result<String, CodecError> {
    Ok(String::from_utf8(JacksonCodec::new().encode(&value)?)?)
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
struct Unnamed {
    id: Option<i64>,
}

#[test]
fn every_form_of_an_object_is_read_with_no_hints() {
    for json in [
        r#"{"@class":"a.O","id":["java.lang.Long",7]}"#,
        r#"{ "id": 7, "@class": "a.O" }"#,
        r#"["a.O",{"id":7}]"#,
        r#"["NoPackage",{"id":7}]"#,
        r#"{"id":"7"}"#,
    ] {
        assert_eq!(read::<Unnamed>(json).unwrap().id, Some(7), "{json}");
    }
}

#[test]
fn the_rust_type_tells_a_plain_array_from_a_type_wrapper() {
    let pair = r#"["java.lang.Long","7"]"#;
    assert_eq!(read::<i64>(pair).unwrap(), 7);
    assert_eq!(read::<Vec<String>>(pair).unwrap(), ["java.lang.Long", "7"]);
    let tuple = read::<(String, Vec<i32>)>(r#"["a.B",[1]]"#);
    assert_eq!(tuple.unwrap(), ("a.B".into(), vec![1]));
    let wrapped = format!(r#"["java.util.ArrayList",{pair}]"#);
    assert_eq!(
        read::<Value>(&wrapped).unwrap(),
        json!(["java.lang.Long", "7"])
    );
    assert_eq!(
        read::<Value>(r#"["example.com",1]"#).unwrap(),
        json!(["example.com", 1])
    );
}

#[test]
fn a_key_named_like_the_class_property_is_kept() {
    let map = BTreeMap::from([("@class".to_owned(), "a.B".to_owned())]);
    for dialect in [Dialect::Redisson, Dialect::SpringWrapper] {
        let codec = JacksonCodec::with_dialect(dialect);
        assert_eq!(codec.decode(&codec.encode(&map).unwrap()).unwrap(), map);
    }
}

#[test]
fn the_nulls_of_spring_are_read_only_by_an_option() {
    for json in [
        "",
        r#"{"@class":"org.springframework.cache.support.NullValue"}"#,
        r#"["org.springframework.cache.support.NullValue",{}]"#,
    ] {
        assert_eq!(read::<Option<Unnamed>>(json).unwrap(), None);
        assert_fails(read::<Unnamed>(json), "null");
    }
}

#[test]
fn a_struct_with_no_java_class_is_not_written() {
    assert_fails(
        write(vec![Unnamed { id: None }]),
        "`Unnamed` has no Java class",
    );
}

#[test]
fn a_flattened_struct_is_written_inside_a_named_newtype() {
    #[derive(Debug, Deserialize, PartialEq, Serialize)]
    struct Flat {
        #[serde(flatten)]
        base: Unnamed,
    }
    #[derive(Debug, Deserialize, PartialEq, Serialize)]
    #[serde(rename = "a.O")]
    struct Named(Flat);

    let flat = || Flat {
        base: Unnamed { id: Some(7) },
    };
    assert_fails(write(flat()), "flatten");
    let json = write(Named(flat())).unwrap();
    assert_eq!(json, r#"{"@class":"a.O","id":["java.lang.Long",7]}"#);
    assert_eq!(read::<Named>(&json).unwrap(), Named(flat()));
}

#[test]
fn an_enum_needs_its_class_only_where_java_has_not_declared_it() {
    #[derive(Debug, Deserialize, Serialize)]
    enum State {
        Paid,
    }
    assert_eq!(write(State::Paid).unwrap(), r#""Paid""#);
    assert_fails(write(vec![State::Paid]), "`State` has no Java class");
    assert_fails(read::<State>(r#"{"@class":"a.O"}"#), "a.O");
}

#[test]
fn a_number_that_java_could_not_read_is_not_written() {
    #[derive(Deserialize, Serialize)]
    struct Prices(#[serde(serialize_with = "jackson::big_decimal")] Vec<Option<String>>);

    let prices = |text: &str| write(Prices(vec![Some(text.into()), None]));
    let json = r#"["java.util.ArrayList",[["java.math.BigDecimal",1.10],null]]"#;
    assert_eq!(prices("1.10").unwrap(), json);
    for text in ["", "1],[2", "true"] {
        assert_fails(prices(text), "no BigDecimal");
    }
    assert_fails(write(u64::MAX), "too large for a Long");
}

#[test]
fn a_date_in_text_is_read_as_milliseconds() {
    for (text, millis) in [
        ("1970-01-01T00:00:00.000Z", 0),
        ("1969-12-31T23:59:59.999Z", -1),
        ("2023-11-14T22:13:20.000Z", 1_700_000_000_000),
        ("2100-03-01T00:00:00.000Z", 4_107_542_400_000),
    ] {
        assert_eq!(
            read::<i64>(&format!(r#"["java.util.Date","{text}"]"#)).unwrap(),
            millis
        );
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| read::<Value>(&format!("{}1{}", "[".repeat(depth), "]".repeat(depth)));
    assert!(nested(64).is_ok());
    assert_fails(nested(65), "more than 64 deep");
    assert_fails(nested(10_000), "more than 64 deep");
}
