//! What `KryoCodec` accepts and refuses.

use std::collections::HashMap;

use ferrisson::codec::{Codec, KryoCodec};

use super::{assert_fails, kryo, kryo_class, kryo_list};

#[test]
fn a_smaller_number_is_read_as_a_wider_one_but_not_the_reverse() {
    assert_eq!(kryo::<i64>(b"\x02\xd8\x04").unwrap(), 300);
    assert_eq!(kryo::<i16>(b"\x06\xfe").unwrap(), -2);
    assert_eq!(kryo::<f64>(b"\x04\x00\x00\xc0\x3f").unwrap(), 1.5);
    assert_fails(
        kryo::<i32>(b"\x09\x02"),
        "expected java.lang.Integer, found java.lang.Long",
    );
}

#[test]
fn only_an_option_reads_null() {
    assert_eq!(kryo::<Option<String>>(b"\0").unwrap(), None);
    assert_fails(kryo::<String>(b"\0"), "found null");
    assert_eq!(
        kryo::<Vec<Option<bool>>>(&kryo_list(b"\x83\0")).unwrap(),
        [None, None]
    );
}

#[test]
fn a_list_of_several_classes_is_read() {
    let list = kryo::<Vec<Option<i64>>>(&kryo_list(b"\x04\x02\x02\x00\x09\x04"));
    assert_eq!(list.unwrap(), [Some(1), None, Some(2)]);
}

#[test]
fn every_nan_is_written_as_the_one_that_java_has() {
    let bytes = KryoCodec::<f64>::new().encode(&-f64::NAN).unwrap();
    assert_eq!(bytes, b"\x0a\0\0\0\0\0\0\xf8\x7f");
}

#[test]
fn an_error_names_the_class_that_cannot_be_read() {
    assert_fails(
        kryo::<String>(&kryo_class("com.shop.Order$Line")),
        "com.shop.Order$Line",
    );
    assert_fails(kryo::<String>(b"\x07\x2d\x4e"), "java.lang.Character");
}

#[test]
fn a_string_that_is_not_unicode_is_refused() {
    assert_fails(kryo::<String>(b"\x03\x82\xed\xa0\xbd"), "surrogate");
    assert_fails(
        kryo::<String>(b"\x03\x83\xf0\x9f\x98\x80"),
        "invalid character",
    );
}

#[test]
fn an_entry_of_a_map_cache_is_not_read_as_null() {
    let entry = b"\0\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x05\x01";
    assert_fails(kryo::<Option<bool>>(entry), "bytes follow");
}

#[test]
fn a_count_beyond_the_size_is_refused_before_it_is_allocated() {
    let most = b"\xff\xff\xff\xff\x07";
    let map = [&kryo_class("java.util.HashMap")[..], most].concat();
    assert_fails(kryo::<HashMap<i32, i32>>(&map), "too many");
    assert_fails(
        kryo::<Vec<u8>>(&[&kryo_class("[B")[..], most].concat()),
        "ends early",
    );
    assert_fails(kryo::<String>(b"\x03\xff\xff\xff\xff\x0f"), "ends early");
    assert_fails(
        kryo::<Vec<Option<i32>>>(&kryo_list(b"\xff\xff\xff\xff\x0f\0")),
        "too many",
    );
}

#[test]
fn nested_lists_of_nulls_share_one_limit() {
    let lists_of_4000_nulls = |count: u8| {
        let lists = b"\xe1\x3e\0".repeat(count.into());
        kryo::<Vec<Vec<Option<i32>>>>(&kryo_list(&[&[0x81 + count, 1, 0, 0], &lists[..]].concat()))
    };
    assert_eq!(lists_of_4000_nulls(1).unwrap(), [[None; 4000]]);
    assert_fails(lists_of_4000_nulls(2), "too many");
}

#[test]
fn any_number_of_nulls_that_rust_wrote_is_read() {
    let (codec, nulls) = (KryoCodec::<Vec<Option<i32>>>::new(), vec![None; 10_000]);
    assert_eq!(codec.decode(&codec.encode(&nulls).unwrap()).unwrap(), nulls);
}

#[test]
fn deep_nesting_is_refused() {
    let nested = kryo_list(&b"\x02\x01\x00".repeat(100_000));
    assert_fails(kryo::<Vec<i32>>(&nested), "more than 64 deep");
}

#[test]
fn references_in_a_view_cannot_multiply_a_long_string() {
    let view_of = |references: u8| {
        let array = b"\xac\xed\0\x05ur\0\x13[Ljava.lang.Object;\0\0\0\0\0\0\0\0\x02\0\0xp\0\0\0";
        kryo::<Vec<String>>(
            &[
                &kryo_class("java.util.Collections$UnmodifiableList")[..],
                array,
                &[references + 1, b't', 0x80, 0],
                &[b'x'; 0x8000],
                &b"q\0\x7e\0\x02".repeat(references.into()),
            ]
            .concat(),
        )
    };
    assert_eq!(view_of(2).unwrap(), vec!["x".repeat(0x8000); 3]);
    assert_fails(view_of(200), "too many");
}
