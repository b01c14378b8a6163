//! A loopback TCP proxy that makes the network fail on request. It knows no protocol.
//!
//! It runs on a thread of its own, so it keeps working while a test blocks or ends its runtime.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

use crate::wait::{single_thread_runtime, soon};

/// What happens to one chosen request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection ends, and the server never sees the request.
    DropRequest,
    /// The server runs the request, and the connection ends in place of the reply.
    DropReply,
    /// The request waits for [`Trap::release`], and is then delivered even if its sender has hung up.
    HoldRequest,
    /// The server runs the request, and the reply waits for [`Trap::release`].
    HoldReply,
}

/// A fault that is set for one request, and how far that request has come.
#[derive(Clone)]
pub struct Trap {
    fault: Fault,
    progress: watch::Sender<Progress>,
}

#[derive(Default)]
struct Progress {
    sprung: bool,
    released: bool,
    answered: bool,
}

impl Trap {
    pub fn new(fault: Fault) -> Self {
        let progress = watch::Sender::default();
        Self { fault, progress }
    }

    /// Waits until the request has reached the proxy.
    #[track_caller]
    pub fn sprung(&self) -> impl Future<Output = ()> {
        soon(until(&self.progress, |now| now.sprung))
    }

    /// Waits until the server has replied to the request.
    #[track_caller]
    pub fn answered(&self) -> impl Future<Output = ()> {
        soon(until(&self.progress, |now| now.answered))
    }

    pub fn release(&self) -> &Self {
        self.progress.send_modify(|now| now.released = true);
        self
    }
}

/// Cuts a client's stream into requests, and picks those that meet a fault.
pub trait Protocol: Send + Sync {
    /// Takes one whole request from the front of `input`, and gives the bytes to send in its place.
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)>;

    fn edit_reply(&self, _reply: &mut [u8]) {}

    /// Gives the bytes to send in its place, for an edit that changes its length.
    fn replace_reply(&self, _reply: &[u8]) -> Option<Vec<u8>> {
        None
    }
}

pub struct Opaque;

impl Protocol for Opaque {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        (!input.is_empty()).then(|| (mem::take(input), None))
    }
}

#[derive(Default)]
struct Network {
    /// A connection ends when this differs from what it was at its start.
    cuts: u64,
    refusing: bool,
    black_hole: bool,
    hides_hang_ups: bool,
    reply_delay: Duration,
    longest_idle: Option<Duration>,
    /// How many replies pass before one is dropped.
    replies_to_spare: Option<usize>,
    /// Only those that have this text count.
    mark_of_replies: &'static str,
}

/// Ends, with all its connections, when its last clone is dropped.
#[derive(Clone)]
pub struct Proxy {
    addresses: Vec<SocketAddr>,
    network: watch::Sender<Network>,
    _running: Arc<oneshot::Sender<()>>,
}

impl Proxy {
    /// Listens on one port for each server. Every fault hits all of them.
    pub fn start(servers: &[SocketAddr]) -> Self {
        Self::speaking(servers, Arc::new(Opaque))
    }

    pub fn speaking(servers: &[SocketAddr], protocol: Arc<dyn Protocol>) -> Self {
        let runtime = single_thread_runtime();
        let network = watch::Sender::<Network>::default();
        let mut addresses = Vec::new();
        for &server in servers {
            assert!(server.ip().is_loopback());
            let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            listener.set_nonblocking(true).unwrap();
            addresses.push(listener.local_addr().unwrap());
            runtime.spawn(accept(listener, server, network.clone(), protocol.clone()));
        }
        let (running, dropped) = oneshot::channel();
        thread::spawn(move || runtime.block_on(dropped));
        Self {
            addresses,
            network,
            _running: Arc::new(running),
        }
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Makes every reply late.
    pub fn delay(&self, delay: Duration) {
        self.network.send_modify(|now| now.reply_delay = delay);
    }

    /// From now on, a connection that has been idle for this long carries nothing more, and neither end is told.
    pub fn forget_idle_flows(&self, after: Duration) {
        self.network
            .send_modify(|now| now.longest_idle = Some(after));
    }

    /// Lets `spared` replies pass, and ends the connection of the next in place of delivering it.
    pub fn drop_reply_after(&self, spared: usize) {
        self.network
            .send_modify(|now| now.replies_to_spare = Some(spared));
    }

    /// Makes `drop_reply_after` pass over the replies that lack this text.
    pub fn count_only_replies_with(&self, text: &'static str) {
        self.network.send_modify(|now| now.mark_of_replies = text);
    }

    /// Whether the reply that `drop_reply_after` chose is still to come.
    pub fn is_about_to_drop(&self) -> bool {
        self.network.borrow().replies_to_spare.is_some()
    }

    /// Lets nothing pass, not even a hang-up. As with TCP, it all arrives after `heal`, unless `cut` comes first.
    pub fn black_hole(&self) {
        self.network.send_modify(|now| now.black_hole = true);
    }

    /// Keeps the server's side of a connection open when the client closes its own.
    pub fn hide_hang_ups(&self) {
        self.network.send_modify(|now| now.hides_hang_ups = true);
    }

    /// Ends the open connections, with whatever is under way on them.
    pub fn cut(&self) {
        self.network.send_modify(|now| now.cuts += 1);
    }

    /// Ends the open connections, and each new one at once.
    pub fn refuse(&self) {
        self.network.send_modify(|now| now.refusing = true);
        self.cut();
    }

    pub fn heal(&self) {
        self.network.send_modify(|now| {
            *now = Network {
                cuts: now.cuts,
                ..Network::default()
            }
        });
    }
}

async fn until<T>(state: &watch::Sender<T>, condition: impl FnMut(&T) -> bool) {
    // It cannot fail while the sender is borrowed.
    let _ = state.subscribe().wait_for(condition).await;
}

async fn accept(
    listener: std::net::TcpListener,
    server: SocketAddr,
    network: watch::Sender<Network>,
    protocol: Arc<dyn Protocol>,
) {
    let listener = TcpListener::from_std(listener).unwrap();
    loop {
        let (client, _) = listener.accept().await.unwrap();
        let now = network.borrow();
        if !now.refusing {
            let connection = Connection {
                network: network.clone(),
                cuts: now.cuts,
                protocol: protocol.clone(),
                awaited: Mutex::default(),
                used_at: Mutex::new(Instant::now()),
            };
            tokio::spawn(connection.relay(client, server));
        }
    }
}

struct Connection {
    network: watch::Sender<Network>,
    cuts: u64,
    protocol: Arc<dyn Protocol>,
    /// The trap whose request the server answers next.
    awaited: Mutex<Option<Trap>>,
    used_at: Mutex<Instant>,
}

impl Connection {
    async fn relay(self, mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        tokio::select! {
            biased;
            () = until(&self.network, |now| now.cuts != self.cuts) => Ok(()),
            Err(error) = self.requests(from_client, to_server) => Err(error),
            ended = self.replies(from_server, to_client) => ended,
        }
    }

    /// Waits out a black hole. Fails if the connection was cut meanwhile.
    async fn passage(&self) -> io::Result<()> {
        until(&self.network, |now| !now.black_hole).await;
        let idle = self.used_at.lock().elapsed();
        until(&self.network, |now| {
            now.longest_idle.is_none_or(|it| idle < it)
        })
        .await;
        *self.used_at.lock() = Instant::now();
        if self.network.borrow().cuts == self.cuts {
            Ok(())
        } else {
            Err(ErrorKind::ConnectionAborted.into())
        }
    }

    async fn requests(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut input = Vec::new();
        loop {
            input.reserve(16 * 1024);
            let length = from.read_buf(&mut input).await.unwrap_or(0);
            self.passage().await?;
            if length == 0 && self.network.borrow().hides_hang_ups {
                return Ok(());
            }
            if length == 0 {
                return to.shutdown().await;
            }
            while let Some((request, trap)) = self.protocol.next_request(&mut input) {
                if let Some(trap) = trap {
                    trap.progress.send_modify(|now| now.sprung = true);
                    match trap.fault {
                        Fault::DropRequest => return Err(ErrorKind::ConnectionAborted.into()),
                        Fault::HoldRequest => until(&trap.progress, |now| now.released).await,
                        Fault::DropReply | Fault::HoldReply => {}
                    }
                    *self.awaited.lock() = Some(trap);
                }
                to.write_all(&request).await?;
            }
        }
    }

    async fn replies(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut reply = vec![0; 16 * 1024];
        loop {
            let length = from.read(&mut reply).await.unwrap_or(0);
            let trap = self.awaited.lock().take();
            if let Some(trap) = trap {
                trap.progress.send_modify(|now| now.answered = true);
                match trap.fault {
                    Fault::DropReply => return Ok(()),
                    Fault::HoldReply => until(&trap.progress, |now| now.released).await,
                    Fault::DropRequest | Fault::HoldRequest => {}
                }
            }
            let delay = self.network.borrow().reply_delay;
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            self.passage().await?;
            if length == 0 || self.drops_this_reply(&reply[..length]) {
                return Ok(());
            }
            self.protocol.edit_reply(&mut reply[..length]);
            let replacement = self.protocol.replace_reply(&reply[..length]);
            let reply = replacement.as_deref().unwrap_or(&reply[..length]);
            // A client that has hung up may still have requests under way.
            let _ = to.write_all(reply).await;
        }
    }

    fn drops_this_reply(&self, reply: &[u8]) -> bool {
        let mark = self.network.borrow().mark_of_replies;
        if !mark.is_empty() && !String::from_utf8_lossy(reply).contains(mark) {
            return false;
        }
        let mut drops = false;
        self.network.send_if_modified(|now| {
            drops = now.replies_to_spare == Some(0);
            now.replies_to_spare = now.replies_to_spare.and_then(|left| left.checked_sub(1));
            false
        });
        drops
    }
}
