//! A loopback proxy that makes a Redis seem farther away. It runs on threads, since tokio's timer is too coarse.
//!
//! Only requests are held back. Clients learn of each other only through the server, so they cannot tell that
//! from half the delay each way, and it takes less from the cores that they share.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use harness::peer::PATIENCE;

use crate::Result;

const SAMPLES: usize = 51;
/// The commands that are sent at once, to show that the proxy keeps up with a client that pipelines.
const BATCH: usize = 256;
/// About the size of a script call.
const COMMAND_BYTES: usize = 200;

/// Serves until this process ends.
pub struct DelayProxy {
    pub address: SocketAddr,
    pub added: Added,
}

/// To the median round trip, as measured.
#[derive(Clone, Copy)]
pub struct Added {
    pub to_ping: Duration,
    pub to_batch: Duration,
    /// Commands a second through the proxy, with one batch under way at a time.
    batch_rate: f64,
}

impl DelayProxy {
    /// Passing through takes time too, so a first proxy shows how much less the second must hold back.
    pub fn start(server: SocketAddr, round_trip: Duration) -> Result<Self> {
        let direct_ping = median_ping(server)?;
        let first = Self::holding_back(server, round_trip)?;
        let overhead = median_ping(first)?.saturating_sub(direct_ping + round_trip);
        let address = Self::holding_back(server, round_trip.saturating_sub(overhead))?;
        let batch = median_batch(address)?;
        let added = Added {
            to_ping: median_ping(address)?.saturating_sub(direct_ping),
            to_batch: batch.saturating_sub(median_batch(server)?),
            batch_rate: BATCH as f64 / batch.as_secs_f64(),
        };
        Ok(Self { address, added })
    }

    fn holding_back(server: SocketAddr, delay: Duration) -> Result<SocketAddr> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                thread::spawn(move || relay(&client, &TcpStream::connect(server)?, delay));
            }
        });
        Ok(address)
    }
}

impl fmt::Display for Added {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The proxy adds {:.2?} to the median PING, and {:.2?} to a batch of {BATCH} commands. \
             One batch at a time, it passes {:.0} commands a second.",
            self.to_ping, self.to_batch, self.batch_rate
        )
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, delay: Duration) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (sender, held) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|threads| {
        threads.spawn(move || {
            let _ = held.iter().try_for_each(|(due, bytes)| {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                server.write_all(&bytes)
            });
            server.shutdown(Shutdown::Both)
        });
        threads.spawn(move || {
            read_each(client, |bytes| {
                sender
                    .send((Instant::now() + delay, bytes.to_vec()))
                    .is_ok()
            })
        });
        read_each(server, |bytes| client.write_all(bytes).is_ok());
        client.shutdown(Shutdown::Both)
    })
}

/// Until the connection ends, or `pass_on` fails.
fn read_each(mut from: &TcpStream, mut pass_on: impl FnMut(&[u8]) -> bool) {
    let mut buffer = [0; 64 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && pass_on(&buffer[..length])
    {}
}

fn median_ping(address: SocketAddr) -> Result<Duration> {
    median_round_trip(address, b"PING\r\n", "+PONG\r\n".len())
}

fn median_batch(address: SocketAddr) -> Result<Duration> {
    let command = redis::cmd("EXISTS")
        .arg("k".repeat(COMMAND_BYTES))
        .get_packed_command();
    median_round_trip(address, &command.repeat(BATCH), ":0\r\n".len() * BATCH)
}

fn median_round_trip(address: SocketAddr, request: &[u8], reply_bytes: usize) -> Result<Duration> {
    let mut connection = TcpStream::connect(address)?;
    connection.set_nodelay(true)?;
    connection.set_read_timeout(Some(PATIENCE))?;
    let (mut reply, mut times) = (vec![0; reply_bytes], Vec::new());
    for _ in 0..SAMPLES {
        let sent = Instant::now();
        connection.write_all(request)?;
        connection.read_exact(&mut reply)?;
        times.push(sent.elapsed());
    }
    times.sort_unstable();
    Ok(times[SAMPLES / 2])
}
