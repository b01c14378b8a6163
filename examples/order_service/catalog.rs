//! Products: a Bloom filter, then a cache, and only then the database.

use std::time::Duration;

use ferrisson::codec::KryoCodec;
use ferrisson::{Client, RBloomFilter, Result};

use crate::database::Database;

/// Is cached for a missing row, so that asking for it again costs no query.
const MISSING: &str = "";
const CACHE_TIME: Duration = Duration::from_secs(60);

pub struct Catalog<'a> {
    client: &'a Client,
    database: &'a Database,
    known: RBloomFilter<KryoCodec<i64>>,
}

impl<'a> Catalog<'a> {
    pub async fn open(client: &'a Client, database: &'a Database, ids: &[i64]) -> Result<Self> {
        let known = client.get_bloom_filter("order_service:products", KryoCodec::<i64>::new());
        known.try_init(10_000, 0.01).await?;
        known.add_all(ids).await?;
        Ok(Self {
            client,
            database,
            known,
        })
    }

    pub async fn product(&self, id: i64) -> Result<Option<String>> {
        if !self.known.contains(&id).await? {
            return Ok(None);
        }
        let name = format!("order_service:product:{id}");
        let cached = self.client.get_bucket(&name, KryoCodec::<String>::new());
        let rebuild = async {
            // Whoever had the lock before may have done the work.
            if let Some(product) = cached.get().await? {
                return Ok(product);
            }
            let product = self.database.product(id).await.unwrap_or(MISSING.into());
            cached.set_with_ttl(&product, CACHE_TIME).await?;
            Result::Ok(product)
        };
        let product = match cached.get().await? {
            Some(product) => product,
            None => {
                self.client
                    .get_lock(format!("{name}:lock"))
                    .with_lock(rebuild)
                    .await??
            }
        };
        Ok((product != MISSING).then_some(product))
    }
}
