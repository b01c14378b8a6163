//! The cycles of `data.rs` as plain commands, over one multiplexed connection of redis-rs.

use redis::aio::MultiplexedConnection;
use redis::{Cmd, cmd};

use crate::data::{self, Items, TEXT};
use crate::load::{Lock, Tally};
use crate::object::Object;
use crate::round::Round;
use crate::{Result, cycle};

/// What `try_init` makes of [`data::BLOOM_ITEMS`] and [`data::BLOOM_PROBABILITY`].
const BLOOM_BITS: u64 = 9_585_058;
const BLOOM_HASHES: usize = 7;

pub async fn run(connection: &MultiplexedConnection, round: Round) -> Result<Tally> {
    let object = round.object;
    let pair = |write, read, key, field| TextCommands {
        connection: connection.clone(),
        write,
        read,
        key,
        field,
    };
    match object {
        Object::Bucket => cycle::run(round, |key| pair("SET", "GET", key, None)).await,
        Object::Map => {
            let named = |key| pair("HSET", "HGET", key, Some(data::new_field()));
            cycle::run(round, named).await
        }
        Object::Queue => cycle::run(round, |key| pair("RPUSH", "LPOP", key, None)).await,
        Object::BloomFilter => {
            let named = |key| BitCommands {
                connection: connection.clone(),
                key,
                items: Items::new(),
            };
            cycle::run(round, named).await
        }
        _ => Err(format!("there are no plain commands for {object:?}").into()),
    }
}

struct TextCommands {
    connection: MultiplexedConnection,
    write: &'static str,
    read: &'static str,
    key: String,
    field: Option<String>,
}

impl TextCommands {
    fn command(&self, name: &str) -> Cmd {
        let mut command = cmd(name);
        command.arg(&self.key).arg(&self.field);
        command
    }
}

impl Lock for TextCommands {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let connection = &mut self.connection.clone();
        let mut write = self.command(self.write);
        write.arg(TEXT).exec_async(connection).await?;
        inside.await;
        data::expect_text(self.command(self.read).query_async(connection).await?)
    }
}

struct BitCommands {
    connection: MultiplexedConnection,
    key: String,
    items: Items,
}

impl Lock for BitCommands {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let connection = &mut self.connection.clone();
        let (mut add, mut contains) = (redis::pipe(), redis::pipe());
        for bit in positions(self.items.next()) {
            add.cmd("SETBIT").arg(&self.key).arg(bit).arg(1);
            contains.cmd("GETBIT").arg(&self.key).arg(bit);
        }
        add.exec_async(connection).await?;
        inside.await;
        let bits: Vec<bool> = contains.query_async(connection).await?;
        data::expect_item(bits == [true; BLOOM_HASHES])
    }
}

/// Spread over the filter as its own are, so that the server's caches fare alike.
fn positions(item: i64) -> [u64; BLOOM_HASHES] {
    let mut hashes = fastrand::Rng::with_seed(item as u64);
    std::array::from_fn(|_| hashes.u64(..BLOOM_BITS))
}
