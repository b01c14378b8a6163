//! What each way of writing a cycle costs, beside plain `lock()` and `unlock()` on a handle that is kept.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ferrisson::{Client, RLock};
use serde_json::{Map, Value, json};

use crate::arena::Arena;
use crate::contender::Contender;
use crate::load::{Lock, Tally};
use crate::options::Options;
use crate::round::Round;
use crate::workload::Workload;
use crate::{Result, comparison, cycle, report, results};

const PLAIN: Contender = Contender::OURS;
const OTHERS: [&str; 4] = ["dropped-guard", "with-lock", "new-handle", "new-name"];

pub fn run(options: &Options) -> Result<Value> {
    let mut arena = Arena::default();
    let mut contenders = vec![PLAIN];
    contenders.extend(OTHERS.map(Contender::way));
    let measure = |workload| {
        let standing = comparison::take_turns(&mut arena, &contenders, workload, options)?;
        report::print_standing(&standing);
        let mut ratios = Map::new();
        for way in OTHERS {
            let ratio = standing.ratio(way, PLAIN.team());
            println!(
                "  {way} runs at {} of the plain calls",
                report::ratio(ratio)
            );
            ratios.insert(way.to_owned(), ratio.into());
        }
        Ok(json!({ "workload": results::standing(&standing), "ratios_to_plain": ratios }))
    };
    [Workload::SINGLE, Workload::NAMES_64]
        .into_iter()
        .map(measure)
        .collect()
}

/// In a worker's process.
pub async fn run_round(way: &str, client: &Client, round: Round) -> Result<Tally> {
    let new_handle = |name| NewHandle {
        client: client.clone(),
        name,
    };
    let new_name = |prefix| NewName {
        client: client.clone(),
        prefix,
        used: AtomicU64::new(0),
    };
    match way {
        "dropped-guard" => cycle::run(round, |name| DroppedGuard(client.get_lock(name))).await,
        "with-lock" => cycle::run(round, |name| WithLock(client.get_lock(name))).await,
        "new-handle" => cycle::run(round, new_handle).await,
        "new-name" => cycle::run(round, new_name).await,
        _ => Err(format!("no such way: {way}").into()),
    }
}

struct DroppedGuard(RLock);

impl Lock for DroppedGuard {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let _guard = self.0.acquire().await?;
        inside.await;
        Ok(())
    }
}

struct WithLock(RLock);

impl Lock for WithLock {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        Ok(self.0.with_lock(inside).await?)
    }
}

struct NewHandle {
    client: Client,
    name: String,
}

impl Lock for NewHandle {
    async fn around(&self, writes: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.client
            .get_lock(&self.name)
            .around(writes, inside)
            .await
    }
}

struct NewName {
    client: Client,
    prefix: String,
    used: AtomicU64,
}

impl Lock for NewName {
    async fn around(&self, writes: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let name = format!("{}:{}", self.prefix, self.used.fetch_add(1, Relaxed));
        self.client.get_lock(name).around(writes, inside).await
    }
}
