//! The data objects without a runtime.

use std::thread;

use ferrisson::blocking::Client;
use ferrisson::codec::{LongCodec, StringCodec};
use ferrisson::{Result, StreamMessageId};

use super::{BRIEF, LONG};
use crate::redis_server::RedisServer;

#[test]
fn each_kind_of_call_blocks() -> Result<()> {
    let server = RedisServer::start();
    for url in [server.url(), "memory://".into()] {
        let client = Client::connect(url)?;
        let (queue, topic) = (
            client.get_blocking_queue("due", LongCodec),
            client.get_topic("news", LongCodec),
        );
        let mut messages = topic.subscribe()?;
        client.get_delayed_queue(&queue).offer(&7, BRIEF)?;
        thread::scope(|scope| {
            scope
                .spawn(|| topic.publish(&queue.stream().next().unwrap()?))
                .join()
                .unwrap()
        })?;
        assert_eq!(messages.next().unwrap()?, 7);

        let cache = client.get_map_cache("cache", StringCodec, LongCodec);
        cache.put_all_with_ttl([("a", 1)], LONG)?;
        assert_eq!(
            cache
                .get_lock("a")?
                .with_lock(|| cache.compute("a", |it| Some(it? + 1)))??,
            Some(2)
        );
        assert_eq!(cache.iter().collect::<Result<Vec<_>>>()?, [("a".into(), 2)]);

        let (stream, filter) = (
            client.get_stream("log", LongCodec, LongCodec),
            client.get_bloom_filter("seen", LongCodec),
        );
        let mut batch = client.create_batch();
        batch.add(filter.as_async().try_init(100, 0.01));
        let id = batch.add(stream.as_async().add([(1, 2)]));
        batch.execute()?;
        assert_eq!(
            stream.read_for(StreamMessageId::MIN, 1, LONG)?[0].id,
            id.get()?
        );
        assert!(filter.add(&1)? && filter.expire(LONG)?);
        assert_eq!(
            client
                .get_keys()
                .get_keys_by_pattern("l?g")
                .collect::<Result<Vec<_>>>()?,
            ["log"]
        );
    }
    Ok(())
}
