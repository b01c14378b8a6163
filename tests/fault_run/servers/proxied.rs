//! Two servers behind a proxy that sends each script to the server of its first key.

use std::thread;

use fastrand::Rng;
use harness::proxy::Proxy;
use harness::sharding_proxy::ShardingProxy;

use super::ServerFault::{self, *};
use super::independent::DURABLE;
use super::{Context, Route, Servers, leftovers, redis_faults};
use crate::Result;
use crate::pace::fault_length;

/// It passes on the commands that could make it look like one server.
pub fn start() -> Box<dyn Servers> {
    Box::new(ShardingProxy::start_with(&["INFO", "CLIENT"], DURABLE))
}

impl Servers for ShardingProxy {
    fn route(&mut self) -> Route {
        let link = Proxy::start(&[self.address]);
        Route {
            urls: vec![format!("redis://{}", link.addresses()[0])],
            links: vec![link],
        }
    }

    fn faults(&self) -> Vec<ServerFault> {
        vec![KillServer, FreezeServer, FlushScripts, ExhaustMemory]
    }

    fn inject(&mut self, fault: ServerFault, rng: &mut Rng, _: &Context<'_>) {
        let (shard, length) = (&mut self.shards[rng.usize(..2)], fault_length(rng));
        match fault {
            FlushScripts => redis_faults::flush_scripts(shard),
            ExhaustMemory => redis_faults::exhaust_memory(shard, length),
            FreezeServer => {
                shard.freeze();
                thread::sleep(length);
                shard.thaw();
            }
            _ => {
                shard.kill();
                thread::sleep(length);
                shard.restart();
            }
        }
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        leftovers::in_redises(&self.shards)
    }
}
