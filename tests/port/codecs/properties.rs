//! Seeded random values: each is read back, and its damaged bytes never panic a reader.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use fastrand::Rng;
use ferrisson::codec::{Codec, KryoCodec, StringCodec};
use uuid::Uuid;

trait Random {
    fn random(rng: &mut Rng) -> Self;
}

macro_rules! random {
    ($($([$($generics:tt)*])? for $rust:ty: |$rng:ident| $value:expr;)*) => {$(
        impl$(<$($generics)*>)? Random for $rust {
            fn random($rng: &mut Rng) -> Self {
                $value
            }
        }
    )*};
}

random! {
    for bool: |rng| rng.bool();
    for u8: |rng| rng.u8(..);
    for i16: |rng| rng.i16(..);
    for i32: |rng| rng.i32(..) >> rng.u32(..32);
    for i64: |rng| rng.i64(..) >> rng.u32(..64);
    for f64: |rng| Some(f64::from_bits(rng.u64(..))).filter(|it| !it.is_nan()).unwrap_or(0.0);
    for Uuid: |rng| Uuid::from_u128(rng.u128(..));
    for String: |rng| {
        let last = rng.choice(['\x7f', '\u{fff}', char::MAX]).unwrap();
        (0..rng.usize(..70) >> rng.u32(..4)).map(|_| rng.char(..=last)).collect()
    };
    [T: Random] for Option<T>: |rng| (rng.u8(..4) > 0).then(|| T::random(rng));
    [T: Random] for Vec<T>: |rng| (0..rng.usize(..4)).map(|_| T::random(rng)).collect();
    [T: Random + Ord] for BTreeSet<T>: |rng| Vec::random(rng).into_iter().collect();
    [K: Random + Ord, V: Random] for BTreeMap<K, V>: |rng| {
        Vec::random(rng).into_iter().map(|key| (key, V::random(rng))).collect()
    };
}

/// `is_delimited` says that no part of a value is a value, which does not hold for a bare number.
fn check<C>(codec: C, is_delimited: bool)
where
    C: Codec<Value: Borrow<C::Borrowed> + Debug + PartialEq + Random>,
{
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let value = C::Value::random(rng);
        let bytes = codec.encode(value.borrow()).unwrap();
        assert_eq!(codec.decode(&bytes).unwrap(), value, "seed {seed}");
        assert!(!codec.is_foreign(&bytes), "seed {seed}");
        for _ in 0..5 {
            let cut = &bytes[..rng.usize(..bytes.len())];
            assert!(codec.decode(cut).is_err() || !is_delimited, "seed {seed}");

            let mut damaged = bytes.clone();
            let at = rng.usize(..bytes.len());
            damaged.splice(at..at + rng.usize(..2), Vec::random(rng));
            codec.is_foreign(&damaged);
            StringCodec.is_foreign(&damaged);
            if let Ok(other) = codec.decode(&damaged) {
                assert!(codec.encode(other.borrow()).is_ok(), "seed {seed}");
            }
        }
    }
}

type Nested = BTreeMap<String, Vec<Option<BTreeMap<i32, BTreeSet<i64>>>>>;

#[test]
fn kryo_reads_what_it_wrote_and_survives_damage() {
    check(KryoCodec::<String>::new(), true);
    check(KryoCodec::<i64>::new(), true);
    check(KryoCodec::<f64>::new(), true);
    check(KryoCodec::<Vec<Option<String>>>::new(), true);
    check(KryoCodec::<Vec<Option<Vec<u8>>>>::new(), true);
    check(
        KryoCodec::<BTreeMap<Option<Uuid>, Vec<Option<bool>>>>::new(),
        true,
    );
    check(KryoCodec::<Nested>::new(), true);
}

#[cfg(feature = "json")]
#[test]
fn jackson_reads_what_it_wrote_and_survives_damage() {
    use ferrisson::codec::JacksonCodec;
    use ferrisson::codec::jackson::Dialect::*;

    for dialect in [
        Redisson,
        Redisson3,
        RedissonJackson3,
        SpringGeneric,
        SpringProperty,
        SpringWrapper,
    ] {
        check(JacksonCodec::<String>::with_dialect(dialect), true);
        check(JacksonCodec::<i64>::with_dialect(dialect), false);
        check(JacksonCodec::<f64>::with_dialect(dialect), false);
        check(JacksonCodec::<Vec<Vec<u8>>>::with_dialect(dialect), true);
        check(
            JacksonCodec::<BTreeMap<Uuid, Vec<i16>>>::with_dialect(dialect),
            true,
        );
        check(JacksonCodec::<Nested>::with_dialect(dialect), true);
    }
}
