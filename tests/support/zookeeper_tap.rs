//! A proxy that reads ZooKeeper's requests, to count them and to make a chosen one fail.

use std::sync::Arc;

use parking_lot::Mutex;

use super::env::Tune;
use super::proxy::{Protocol, Proxy, Trap};
use super::{Env, Fault, Subject, ZooKeeper};

/// With its number in the protocol.
#[derive(Clone, Copy)]
pub enum Operation {
    Close = -11,
    Delete = 2,
    List = 8,
    Multi = 14,
    Create = 15,
}

#[derive(Default)]
pub struct Requests(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    operations: Vec<i32>,
    trap: Option<(i32, Trap)>,
}

impl Requests {
    pub fn count(&self, operation: Operation) -> usize {
        let seen = self.0.lock();
        let matches = |code: &&i32| **code == operation as i32;
        seen.operations.iter().filter(matches).count()
    }

    pub fn forget(&self) {
        self.0.lock().operations.clear();
    }

    pub fn on_next(&self, operation: Operation, fault: Fault) -> Trap {
        let trap = Trap::new(fault);
        self.0.lock().trap = Some((operation as i32, trap.clone()));
        trap
    }
}

/// A request is its length, its serial number, its operation and its arguments. A handshake reads as operation 0.
impl Protocol for Requests {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        let word = |at: usize| Some(i32::from_be_bytes(*input.get(at..)?.first_chunk()?));
        let (length, operation) = (4 + word(0)? as usize, word(8)?);
        if input.len() < length {
            return None;
        }
        let mut seen = self.0.lock();
        seen.operations.push(operation);
        let trap = seen.trap.take_if(|trap| trap.0 == operation);
        Some((input.drain(..length).collect(), trap.map(|trap| trap.1)))
    }
}

impl Env<ZooKeeper> {
    /// A client behind a proxy that reads its requests.
    pub async fn tapped(&self, tune: impl Tune) -> (Subject, Arc<Requests>) {
        let requests = Arc::new(Requests::default());
        let proxy = Proxy::speaking(&[self.server().address()], requests.clone());
        self.keep(&proxy);
        let url = self.url_at(proxy.addresses()[0]);
        (self.client_at(&[url], tune).await, requests)
    }
}
