//! A set that answers "certainly not" or "probably", in little space.

use std::f64::consts::LN_2;
use std::sync::Arc;

use parking_lot::Mutex;

use super::arguments::Argument;
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::members::hash;
use super::object::{ObjectKind, Repeat};
use super::pages::after_steps;
use super::replies::{number, passed};
use crate::backend::data::{Condition, DataCommand, RedisValue, command, decimal, keys, procedure};
use crate::error::{Error, Result};
use crate::java_double::java_double;

static KIND: ObjectKind = ObjectKind {
    noun: "Bloom filter",
    lead_key: |key| Some(config_key(key)),
    on_other_keys: |_, change| {
        // The bits come into being at the first `add`, and would miss an earlier TTL.
        let create = change
            .name
            .starts_with("PEXPIRE")
            .then(|| command("APPEND", [Vec::new()]));
        create.into_iter().chain([change.clone()]).collect()
    },
    waits_for_replicas: false,
};

const MOST_BITS: u64 = u32::MAX as u64 - 1;
/// The least probability gives 1,074.
const MOST_HASHES: u32 = 2000;
/// How many bits one request names.
const BITS_AT_ONCE: usize = 5000;

/// A Bloom filter: `contains` is true for all that was added, and for a small share of what was not.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let users = client.get_bloom_filter("users", ferrisson::codec::StringCodec);
/// users.try_init(1_000_000, 0.01).await?;
/// users.add("ann").await?;
/// assert!(users.contains("ann").await?);
/// # Ok(()) }
/// ```
///
/// It stores only hashes of the encoded bytes, so nothing can show that another client has another codec or type. Keep the
/// handle, since its first call also reads the filter's settings. It fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone, Debug)]
pub struct RBloomFilter<C> {
    handle: Handle,
    codec: C,
    /// The bits and the config.
    keys: Arc<[String]>,
    /// As it was last read. Each request checks that it is still the stored one.
    layout: Arc<Mutex<Option<Layout>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Layout {
    bits: u64,
    hashes: u32,
}

fn config_key(key: &str) -> String {
    keys::suffixed(key, "config")
}

impl Layout {
    fn checked(bits: u64, hashes: u32) -> Option<Self> {
        let is_valid = (1..=MOST_BITS).contains(&bits) && (1..=MOST_HASHES).contains(&hashes);
        is_valid.then_some(Self { bits, hashes })
    }

    fn for_items(items: u64, probability: f64) -> Option<Self> {
        let least = f64::from_bits(1);
        let bits = (-(items as f64) * probability.max(least).ln() / (LN_2 * LN_2)) as u64;
        let hashes = (bits as f64 / items as f64 * LN_2).round().max(1.0) as u32;
        Self::checked(bits, hashes).filter(|_| (0.0..=1.0).contains(&probability))
    }

    fn positions(self, [first, second]: [u64; 2]) -> impl Iterator<Item = u64> {
        let steps = [second, first]
            .into_iter()
            .cycle()
            .take(self.hashes as usize);
        steps.scan(first, move |word, step| {
            let position = (*word & i64::MAX as u64) % self.bits;
            *word = word.wrapping_add(step);
            Some(position)
        })
    }
}

impl<C: Codec> RBloomFilter<C> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        let handle = Handle::new(client, &KIND, name);
        Self {
            keys: [handle.key.to_string(), config_key(&handle.key)].into(),
            layout: Arc::default(),
            handle,
            codec,
        }
    }

    key_methods!();

    /// `tryInit(expectedInsertions, falseProbability)`: false if it has settings already, which then stay in force.
    pub async fn try_init(&self, expected_insertions: u64, false_probability: f64) -> Result<bool> {
        let layout = Layout::for_items(expected_insertions, false_probability).ok_or_else(|| {
            let problem = format!(
                "{expected_insertions} items with a probability of {false_probability} give no filter of 1 to {MOST_BITS} bits"
            );
            Error::invalid(&*self.handle, problem)
        })?;
        let settings = [
            ["size".into(), decimal(layout.bits)],
            ["hashIterations".into(), decimal(layout.hashes)],
            ["expectedInsertions".into(), decimal(expected_insertions)],
            [
                "falseProbability".into(),
                java_double(false_probability).into(),
            ],
        ];
        let commands = [
            self.setting("size").check(Condition::Absent),
            command("HSET", settings.concat()).on(&self.keys[1]),
        ];
        let is_new = self.handle.change(&commands, passed).await?;
        *self.layout.lock() = is_new.then_some(layout);
        Ok(is_new)
    }

    /// `add(item)`: true if it is certainly new. It fails before [`try_init`](Self::try_init).
    pub async fn add(&self, item: &C::Borrowed) -> Result<bool> {
        Ok(self.add_all([item]).await? == 1)
    }

    /// `add(items)`: returns how many are certainly new.
    pub async fn add_all(
        &self,
        items: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<u64> {
        let hashes = self.hashes(items)?;
        let present = self.count_present("SETBIT", &hashes).await?;
        Ok((hashes.len() as u64).saturating_sub(present.ok_or_else(|| self.no_settings())?))
    }

    /// `contains(item)`: false if it was certainly not added.
    pub async fn contains(&self, item: &C::Borrowed) -> Result<bool> {
        Ok(self.contains_all([item]).await? == 1)
    }

    /// `contains(items)`: returns how many were probably added.
    pub async fn contains_all(
        &self,
        items: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<u64> {
        let hashes = self.hashes(items)?;
        Ok(self.count_present("GETBIT", &hashes).await?.unwrap_or(0))
    }

    /// `count()`: an estimate of how many different items were added.
    pub async fn count(&self) -> Result<u64> {
        let Layout { bits, hashes } = self.stored_layout().await?;
        let share_set = self.handle.count("BITCOUNT").await? as f64 / bits as f64;
        let estimate = -(bits as f64) / f64::from(hashes) * (1.0 - share_set.min(1.0)).ln();
        Ok((estimate.round() as i64).unsigned_abs())
    }

    /// `getSize()`: its number of bits.
    pub async fn get_size(&self) -> Result<u64> {
        Ok(self.stored_layout().await?.bits)
    }

    /// `getHashIterations()`: how many bits an item sets.
    pub async fn get_hash_iterations(&self) -> Result<u32> {
        Ok(self.stored_layout().await?.hashes)
    }

    fn hashes(
        &self,
        items: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<Vec<[u64; 2]>> {
        self.handle.store()?;
        let hash_of = |item: &C::Borrowed| Ok(hash(&self.handle.encode(&self.codec, item)?));
        items.into_iter().map(|it| hash_of(it.value())).collect()
    }

    /// Runs `SETBIT` or `GETBIT`. `None` if the filter has no settings.
    async fn count_present(&self, name: &str, mut hashes: &[[u64; 2]]) -> Result<Option<u64>> {
        let repeat = if name == "SETBIT" {
            Repeat::IfNotApplied
        } else {
            Repeat::Always
        };
        let (mut known, mut present) = (*self.layout.lock(), 0u64);
        let all = hashes.len();
        while !hashes.is_empty() {
            let written = if repeat == Repeat::Always {
                0
            } else {
                all - hashes.len()
            };
            let layout = match known {
                Some(layout) => layout,
                None => match Box::pin(self.read_layout())
                    .await
                    .map_err(after_steps(written))?
                {
                    Some(layout) => layout,
                    None => return Ok(None),
                },
            };
            let (some, rest) =
                hashes.split_at(hashes.len().min(BITS_AT_ONCE / layout.hashes as usize));
            let mut arguments = vec![name.into(), decimal(layout.bits), decimal(layout.hashes)];
            arguments.extend(
                some.iter()
                    .flat_map(|it| layout.positions(*it))
                    .map(decimal),
            );
            let commands = [procedure("bloom", self.keys.clone(), arguments)];
            known = match u64::try_from(
                self.handle
                    .run(repeat, &commands, number::<i64>)
                    .await
                    .map_err(after_steps(written))?,
            ) {
                Ok(count) => {
                    (present, hashes) = (present.saturating_add(count), rest);
                    Some(layout)
                }
                Err(_) => None,
            };
        }
        Ok(Some(present))
    }

    fn setting(&self, name: &str) -> DataCommand {
        command("HGET", [name.into()]).on(&self.keys[1])
    }

    async fn read_layout(&self) -> Result<Option<Layout>> {
        let commands = [self.setting("size"), self.setting("hashIterations")];
        // The server compares them as text, so only the plain form of a number will do.
        let plain = |it: &RedisValue| {
            it.as_integer()
                .filter(|n| *it == RedisValue::Bytes(decimal(n)))
        };
        let layout = match &self.handle.read(&commands, Some).await?[..] {
            [RedisValue::Nil, RedisValue::Nil] => None,
            settings => {
                let checked = |bits: i64, hashes: i64| {
                    Layout::checked(bits.try_into().ok()?, hashes.try_into().ok()?)
                };
                let numbers = settings
                    .first()
                    .and_then(plain)
                    .zip(settings.last().and_then(plain));
                let message = format!(
                    "{}: {:?} holds no valid settings",
                    *self.handle, self.keys[1]
                );
                Some(
                    (numbers.and_then(|it| checked(it.0, it.1)))
                        .ok_or(Error::WrongType { message })?,
                )
            }
        };
        *self.layout.lock() = layout;
        Ok(layout)
    }

    async fn stored_layout(&self) -> Result<Layout> {
        self.read_layout().await?.ok_or_else(|| self.no_settings())
    }

    fn no_settings(&self) -> Error {
        Error::invalid(
            &*self.handle,
            "it has no settings yet: call `try_init` first",
        )
    }
}
