//! `JacksonCodec` beside the Java code of each dialect. `Shop.java` has the classes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::env;

use ferrisson::codec::jackson::{self, Dialect};
use ferrisson::codec::{Codec, JacksonCodec};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{DOUBLES, ESCAPES, ID, Samples};
use crate::fleet::Fleet;

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "ferrisson.peer.Shop$Order")]
struct Order {
    id: i64,
    #[serde(serialize_with = "jackson::boxed_long")]
    buyer: i64,
    coupon: Option<i64>,
    note: Option<String>,
    weight: f32,
    state: State,
    token: Uuid,
    raw: Vec<u8>,
    #[serde(serialize_with = "jackson::date")]
    created: i64,
    #[serde(serialize_with = "jackson::big_decimal")]
    total: String,
    point: Point,
    gift: Gift,
    lines: Vec<Line>,
    related: Vec<i64>,
    tags: HashSet<String>,
    sorted: Sorted,
    names: Names,
    stock: HashMap<i32, i64>,
    #[serde(serialize_with = "jackson::object")]
    extra: i64,
    #[serde(serialize_with = "jackson::object")]
    details: HashMap<String, Point>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "ferrisson.peer.Shop$State", rename_all = "UPPERCASE")]
enum State {
    Paid,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "final ferrisson.peer.Shop$Point")]
struct Point {
    x: i32,
    y: i32,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "ferrisson.peer.Shop$Line")]
struct Line {
    item: String,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum Gift {
    #[serde(rename = "ferrisson.peer.Shop$Order")]
    Order { id: i64 },
    #[serde(rename = "ferrisson.peer.Shop$Line")]
    Line(Line),
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "java.util.TreeSet")]
struct Sorted(BTreeSet<String>);

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "[Ljava.lang.String;")]
struct Names(Vec<String>);

const POINT: Point = Point { x: 1, y: 2 };

fn line(item: &str) -> Line {
    Line { item: item.into() }
}

fn order() -> Order {
    Order {
        id: 7,
        buyer: 8,
        coupon: Some(9),
        note: None,
        weight: 0.1,
        state: State::Paid,
        token: ID,
        raw: vec![1, 2, 255],
        created: 1_709_210_096_789,
        total: "12345678901234567890.10".into(),
        point: POINT,
        gift: Gift::Line(line("cup")),
        lines: vec![line("tea")],
        related: vec![1],
        tags: ["new".into()].into(),
        sorted: Sorted(["a".into(), "b".into()].into()),
        names: Names(vec!["ann".into()]),
        stock: [(1, 2)].into(),
        extra: 3,
        details: [("at".into(), POINT)].into(),
    }
}

pub fn share(fleet: &mut Fleet) {
    let is_redisson_3 = env::var("FERRISSON_REDISSON_VERSION").is_ok_and(|it| it.starts_with("3."));
    let redisson: &[_] = if is_redisson_3 {
        &[("JsonJacksonCodec", Dialect::Redisson3)]
    } else {
        &[
            ("JsonJacksonCodec", Dialect::Redisson),
            ("JsonJackson3Codec", Dialect::RedissonJackson3),
        ]
    };
    let spring = [
        ("SpringGeneric", Dialect::SpringGeneric),
        ("SpringProperty", Dialect::SpringProperty),
        ("SpringWrapper", Dialect::SpringWrapper),
    ];
    for &(java_codec, dialect) in redisson.iter().chain(&spring) {
        let samples = &mut Samples { fleet, java_codec };
        share_scalars(samples, dialect);
        share_objects(samples, dialect);
    }
    for (java_codec, dialect) in spring {
        Samples { fleet, java_codec }.share("null", codec(dialect), None::<Line>);
    }
    for java_codec in ["SpringGeneric", "SpringJava"] {
        Samples { fleet, java_codec }.read("cachedNull", &JacksonCodec::new(), &None::<Line>);
    }
}

fn codec<T>(dialect: Dialect) -> JacksonCodec<T> {
    JacksonCodec::with_dialect(dialect)
}

fn share_scalars(samples: &mut Samples, dialect: Dialect) {
    samples.share("escapes", codec(dialect), ESCAPES.to_owned());
    samples.share("text 0", codec(dialect), String::new());
    samples.share("boolean true", codec(dialect), true);
    samples.share("int -7", codec(dialect), -7);
    samples.share("long 9223372036854775807", codec(dialect), i64::MAX);
    for number in DOUBLES {
        samples.share(&format!("double {number:?}"), codec(dialect), number);
    }
    // Java reads these back as another class, in some dialects or in all.
    samples.compare("long 5", codec(dialect), 5_i64);
    samples.compare("short 5", codec(dialect), 5_i16);
    samples.compare("float 0.1", codec(dialect), 0.1_f32);
    samples.compare("float 1.5E7", codec(dialect), 1.5e7_f32);
    samples.compare("double -Infinity", codec(dialect), f64::NEG_INFINITY);
    samples.compare("bytes", codec(dialect), vec![1_u8, 2, 255]);
    samples.compare("uuid", codec(dialect), ID);
}

fn share_objects(samples: &mut Samples, dialect: Dialect) {
    samples.share("longs", codec(dialect), vec![Some(1_i64), None, Some(-300)]);
    samples.share(
        "lists",
        codec(dialect),
        vec![Some(vec![1_i64]), None, Some(vec![])],
    );
    samples.share("set", codec(dialect), HashSet::from([ID]));
    samples.share(
        "map",
        codec(dialect),
        HashMap::from([("ab".to_owned(), vec![1_i16, 2])]),
    );
    samples.share("lines", codec(dialect), vec![line("tea"), line("rice")]);
    samples.share("states", codec(dialect), vec![State::Paid]);

    // Java gives a record no type name here, and then cannot read it.
    samples.read("point", &codec(dialect), &POINT);
    samples.write("point", &codec(dialect).encode(&POINT).unwrap());

    if dialect == Dialect::RedissonJackson3 {
        // It writes a Date as text, and reads our number too.
        samples.read("order", &codec(dialect), &order());
        samples.write("order", &codec(dialect).encode(&order()).unwrap());
    } else {
        samples.share("order", codec(dialect), order());
    }
}
