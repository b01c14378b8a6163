//! The cycles of ferrisson's data objects: a write, and a read that is checked. `BenchData.java` is their twin.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use ferrisson::codec::{LongCodec, StringCodec};
use ferrisson::{RBloomFilter, RBucket, RMap, RQueue};

use crate::Result;
use crate::load::Lock;

pub const TEXT: &str = "sixteen letters.";
pub const BLOOM_ITEMS: u64 = 1_000_000;
pub const BLOOM_PROBABILITY: f64 = 0.01;

/// A field that no other task has.
pub fn new_field() -> String {
    format!("task:{}", new_task())
}

fn new_task() -> i64 {
    static TASKS: AtomicI64 = AtomicI64::new(0);
    TASKS.fetch_add(1, Relaxed)
}

/// One task's items. Each is new, so that only its own `add` can pass the check.
pub struct Items(AtomicI64);

impl Items {
    pub fn new() -> Self {
        Self(AtomicI64::new(new_task() << 32))
    }

    pub fn next(&self) -> i64 {
        self.0.fetch_add(1, Relaxed)
    }
}

pub fn expect_text(found: Option<String>) -> Result<()> {
    match found.as_deref() {
        Some(TEXT) => Ok(()),
        other => Err(format!("the read gave {other:?}").into()),
    }
}

pub fn expect_item(is_found: bool) -> Result<()> {
    if !is_found {
        return Err("the filter lacks an item that was added".into());
    }
    Ok(())
}

impl Lock for RBucket<StringCodec> {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.set(TEXT).await?;
        inside.await;
        expect_text(self.get().await?)
    }
}

pub struct MapField(pub RMap<StringCodec, StringCodec>, pub String);

impl Lock for MapField {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let Self(map, field) = self;
        map.fast_put(field, TEXT).await?;
        inside.await;
        expect_text(map.get(field).await?)
    }
}

/// Every task offers before it polls, so none finds the queue empty.
impl Lock for RQueue<StringCodec> {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.offer(TEXT).await?;
        inside.await;
        expect_text(self.poll().await?)
    }
}

pub struct FilterItems(pub RBloomFilter<LongCodec>, pub Items);

impl Lock for FilterItems {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let Self(filter, items) = self;
        let item = items.next();
        filter.add(&item).await?;
        inside.await;
        expect_item(filter.contains(&item).await?)
    }
}
