//! Proxies for servers that tell clients each other's addresses.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use crate::proxy::{Opaque, Protocol, Proxy, Trap};

/// Starts one proxy for every `per_proxy` servers, and gives the URL that leads through them.
pub fn detour(servers: &[SocketAddr], per_proxy: usize, mut url: String) -> (Vec<Proxy>, String) {
    let detours = Arc::new(Detours::default());
    let start = |servers| Proxy::speaking(servers, detours.clone());
    let proxies: Vec<Proxy> = servers.chunks(per_proxy).map(start).collect();
    let mut replacements = Vec::new();
    for (server, via) in servers
        .iter()
        .zip(proxies.iter().flat_map(Proxy::addresses))
    {
        url = url.replace(&server.to_string(), &via.to_string());
        let form = |before| [server, via].map(|at| format!("{before}{}\r\n", at.port()));
        replacements.extend(BEFORE_A_PORT.map(form));
    }
    detours.0.get_or_init(|| replacements);
    (proxies, url)
}

/// In a redirection, in `CLUSTER SLOTS`, and in a sentinel's two answers.
const BEFORE_A_PORT: [&str; 4] = [
    "127.0.0.1:",
    "127.0.0.1\r\n:",
    "127.0.0.1\r\n$5\r\n",
    "port\r\n$5\r\n",
];

/// Puts the proxy's ports in place of the servers', so that a client finds no way around it.
///
/// Both have five digits, and a reply that names them is small enough to arrive in one piece.
#[derive(Default)]
struct Detours(OnceLock<Vec<[String; 2]>>);

impl Protocol for Detours {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        Opaque.next_request(input)
    }

    fn edit_reply(&self, reply: &mut [u8]) {
        let text = str::from_utf8(reply).unwrap_or_default();
        if text.contains("127.0.0.1") {
            let replace = |text: String, [old, new]: &[String; 2]| text.replace(old, new);
            let edited = self.0.wait().iter().fold(text.to_owned(), replace);
            reply.copy_from_slice(edited.as_bytes());
        }
    }
}
