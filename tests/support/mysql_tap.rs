//! A proxy that reports an error for a statement that MySQL has committed.

use std::sync::Arc;

use harness::proxy::{Opaque, Protocol, Proxy, Trap};
use parking_lot::Mutex;

use super::{Env, Mysql, Subject, usual};

/// The length and the number of an OK packet, its mark, and one affected row.
const ONE_ROW_CHANGED: [u8; 6] = [7, 0, 0, 1, 0, 1];

#[derive(Default)]
pub struct Replies(Mutex<Option<u16>>);

impl Replies {
    /// The next statement that inserts or deletes a row is answered with the error of this number.
    pub fn fail_next_write(&self, code: u16) {
        *self.0.lock() = Some(code);
    }
}

impl Protocol for Replies {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        Opaque.next_request(input)
    }

    fn replace_reply(&self, reply: &[u8]) -> Option<Vec<u8>> {
        let is_write = reply.starts_with(&ONE_ROW_CHANGED);
        let code = self.0.lock().take_if(|_| is_write)?.to_le_bytes();
        Some([&[13, 0, 0, 1, 0xff], &code[..], b"#HY000fake"].concat())
    }
}

impl Env<Mysql> {
    /// A client behind a proxy that changes its replies.
    pub async fn tapped(&self) -> (Subject, Arc<Replies>) {
        let replies = Arc::new(Replies::default());
        let proxy = Proxy::speaking(&[self.address], replies.clone());
        self.keep(&proxy);
        let urls = self.url_at(proxy.addresses()[0]);
        (self.client_at(&urls, usual).await, replies)
    }
}
