//! `KryoCodec` beside `Kryo5Codec`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Debug;

use ferrisson::codec::{Codec, KryoCodec, KryoValue};

use super::{DOUBLES, ESCAPES, ID, Samples};
use crate::fleet::Fleet;

pub fn share(fleet: &mut Fleet) {
    let samples = &mut Samples {
        fleet,
        java_codec: "Kryo5Codec",
    };
    share_scalars(samples);

    let strings = vec![Some("ab".to_owned()), None, Some("c".to_owned())];
    samples.share("strings", KryoCodec::new(), strings);
    samples.share(
        "longs",
        KryoCodec::new(),
        vec![Some(1_i64), None, Some(-300)],
    );
    samples.share(
        "lists",
        KryoCodec::new(),
        vec![Some(vec![1_i64]), None, Some(vec![])],
    );
    samples.share("set", KryoCodec::new(), HashSet::from([ID]));
    samples.share(
        "map",
        KryoCodec::new(),
        HashMap::from([("ab".to_owned(), vec![1_i16, 2])]),
    );

    let keys = |size| ["ab", "cd", "ef"].map(String::from).into_iter().take(size);
    read_each_class(samples, "everyCollection", |size| {
        keys(size).collect::<BTreeSet<_>>()
    });
    read_each_class(samples, "everyMap", |size| {
        keys(size).zip([7_i64; 3]).collect::<BTreeMap<_, _>>()
    });

    for (name, class) in [
        ("order", "Shop$Order"),
        ("lines", "Shop$Line"),
        ("view point", "Shop$Point"),
    ] {
        let error = KryoCodec::<Vec<String>>::new().decode(&samples.written_by_java(name));
        let message = error.unwrap_err().to_string();
        assert!(
            message.ends_with(&format!("class ferrisson.peer.{class}")),
            "{message}"
        );
    }
}

fn share_scalars(samples: &mut Samples) {
    for length in [0, 1, 2, 32, 33, 62, 63, 9000] {
        share_scalar(samples, &format!("text {length}"), "x".repeat(length));
    }
    for number in [0, -1, 63, 64, 1 << 55, i64::MIN, i64::MAX] {
        share_scalar(samples, &format!("long {number}"), number);
    }
    for number in [300, i32::MIN, i32::MAX] {
        share_scalar(samples, &format!("int {number}"), number);
    }
    for number in DOUBLES {
        share_scalar(samples, &format!("double {number:?}"), number);
    }
    share_scalar(samples, "escapes", ESCAPES.to_owned());
    share_scalar(samples, "byte -2", -2_i8);
    share_scalar(samples, "short 258", 258_i16);
    share_scalar(samples, "float 0.1", 0.1_f32);
    share_scalar(samples, "boolean true", true);
    share_scalar(samples, "bytes", vec![1_u8, 2, 255]);
    share_scalar(samples, "uuid", ID);
}

/// Alone, and in an unmodifiable list, where it has another format.
fn share_scalar<T: KryoValue + Clone + Debug + PartialEq>(
    samples: &mut Samples,
    name: &str,
    value: T,
) {
    let view = vec![Some(value.clone()), None, Some(value.clone())];
    samples.read(&format!("view {name}"), &KryoCodec::new(), &view);
    samples.share(name, KryoCodec::new(), value);
}

/// The sample maps a size and a class to a collection of that size and class.
fn read_each_class<T: KryoValue + Debug + PartialEq>(
    samples: &mut Samples,
    name: &str,
    of_size: impl Fn(usize) -> T,
) {
    let bytes = samples.written_by_java(name);
    let all = KryoCodec::<HashMap<String, T>>::new()
        .decode(&bytes)
        .unwrap();
    assert!(all.len() > 30, "{all:?}");
    for (key, collection) in all {
        assert_eq!(collection, of_size(key[..1].parse().unwrap()), "{key}");
    }
}
