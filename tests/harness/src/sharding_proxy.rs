//! A proxy for several servers that, like Envoy and Codis, sends a script to the server of its first key.
//! It honours hash tags, as the manual demands of a proxy.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::redis_server::RedisServer;

pub struct ShardingProxy {
    pub shards: [RedisServer; 2],
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl ShardingProxy {
    /// It passes `PING` and the `forwarded` commands to the first server, and refuses any other that is no script.
    pub fn start(forwarded: &'static [&'static str]) -> Self {
        Self::start_with(forwarded, &[])
    }

    /// Like `start`, with arguments for the servers.
    pub fn start_with(forwarded: &'static [&'static str], arguments: &[&str]) -> Self {
        let shards = [(); 2].map(|()| RedisServer::start_with(arguments));
        let servers = shards.each_ref().map(RedisServer::address);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, stopped) = (listener.local_addr().unwrap(), Arc::<AtomicBool>::default());
        let stop = stopped.clone();
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !stop.load(Ordering::SeqCst)) {
                thread::spawn(move || relay(&client, servers, forwarded));
            }
        });
        Self {
            shards,
            address,
            stopped,
        }
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }
}

impl Drop for ShardingProxy {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn relay(mut client: &TcpStream, servers: [SocketAddr; 2], forwarded: &[&str]) -> io::Result<()> {
    client.set_nodelay(true)?;
    let connect = |server| TcpStream::connect(server).map(BufReader::new);
    let mut shards = [connect(servers[0])?, connect(servers[1])?];
    let mut requests = BufReader::new(client);
    loop {
        let (mut request, mut words) = (Vec::new(), Vec::new());
        read_frame(&mut requests, &mut request, &mut words)?;
        let shard = match &*words[0] {
            "EVAL" | "EVALSHA" if words[2] != "0" => {
                let mut hasher = DefaultHasher::new();
                hash_tag(&words[3]).hash(&mut hasher);
                &mut shards[hasher.finish() as usize % 2]
            }
            name if name == "PING" || forwarded.contains(&name) => &mut shards[0],
            _ => {
                client.write_all(b"-ERR unsupported command\r\n")?;
                continue;
            }
        };
        shard.get_mut().write_all(&request)?;
        let mut reply = Vec::new();
        read_frame(shard, &mut reply, &mut words)?;
        client.write_all(&reply)?;
    }
}

/// The whole key, if it has none.
fn hash_tag(key: &str) -> &str {
    let tag = key.split_once('{').and_then(|(_, it)| it.split_once('}'));
    tag.filter(|it| !it.0.is_empty()).map_or(key, |it| it.0)
}

/// Adds one frame to `bytes`, and its strings to `words`.
fn read_frame(
    from: &mut BufReader<impl Read>,
    bytes: &mut Vec<u8>,
    words: &mut Vec<String>,
) -> io::Result<()> {
    let mut line = String::new();
    if from.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    bytes.extend(line.as_bytes());
    match (&line[..1], line[1..].trim_end().parse::<usize>()) {
        ("*", Ok(items)) => (0..items).try_for_each(|_| read_frame(from, bytes, words)),
        ("$", Ok(length)) => {
            let mut word = vec![0; length + 2];
            from.read_exact(&mut word)?;
            words.push(String::from_utf8_lossy(&word[..length]).into_owned());
            bytes.extend(word);
            Ok(())
        }
        _ => Ok(()),
    }
}
