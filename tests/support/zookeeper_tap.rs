//! A proxy that reads ZooKeeper's requests, to count them and to make a chosen one fail.

use std::sync::Arc;

use harness::proxy::{Protocol, Proxy, Trap};
use parking_lot::Mutex;

use super::env::Tune;
use super::{Env, Fault, Subject, ZooKeeper};

/// With its number in the protocol.
#[derive(Clone, Copy)]
pub enum Operation {
    Close = -11,
    Delete = 2,
    List = 8,
    Sync = 9,
    Multi = 14,
    Create = 15,
}

#[derive(Default)]
pub struct Requests(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    operations: Vec<i32>,
    trap: Option<(i32, Trap)>,
    /// An operation, and the error for its next request.
    next_error: Option<(i32, i32)>,
    /// That request's serial number, and the error.
    due_error: Option<(i32, i32)>,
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

    /// The server runs the request, and its reply gets this error code.
    pub fn answer_next_with(&self, operation: Operation, code: i32) {
        self.0.lock().next_error = Some((operation as i32, code));
    }
}

fn word(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// A request is its length, its serial number, its operation and its arguments. A handshake reads as operation 0.
impl Protocol for Requests {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        let (length, operation) = (4 + word(input, 0)? as usize, word(input, 8)?);
        if input.len() < length {
            return None;
        }
        let mut seen = self.0.lock();
        seen.operations.push(operation);
        if let Some((_, code)) = seen.next_error.take_if(|error| error.0 == operation) {
            seen.due_error = Some((word(input, 4)?, code));
        }
        let trap = seen.trap.take_if(|trap| trap.0 == operation);
        Some((input.drain(..length).collect(), trap.map(|trap| trap.1)))
    }

    /// A reply is its length, its request's serial number, a zxid, an error code and the result.
    fn edit_reply(&self, replies: &mut [u8]) {
        let (due, mut at) = (&mut self.0.lock().due_error, 0);
        while let (Some((serial, code)), Some(length)) = (*due, word(replies, at)) {
            if word(replies, at + 4) == Some(serial) {
                replies[at + 16..at + 20].copy_from_slice(&code.to_be_bytes());
                *due = None;
            }
            at += 4 + length as usize;
        }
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
