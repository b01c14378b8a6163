//! A loopback proxy that makes a Redis seem farther away. It runs on threads, since tokio's timer is too coarse.
//!
//! Only requests are held back. Clients learn of each other only through the server, so they cannot tell that
//! from half the delay each way, and it takes less from the cores that they share.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;

const PINGS: usize = 101;

/// Serves until this process ends.
pub struct DelayProxy {
    pub address: SocketAddr,
    /// To the median `PING`, as measured.
    pub added: Duration,
}

impl DelayProxy {
    /// Passing through takes time too, so a first proxy shows how much less the second must hold back.
    pub fn start(server: SocketAddr, round_trip: Duration) -> Result<Self> {
        let overhead = (Self::holding_back(server, round_trip)?.added).saturating_sub(round_trip);
        Self::holding_back(server, round_trip.saturating_sub(overhead))
    }

    fn holding_back(server: SocketAddr, delay: Duration) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                thread::spawn(move || relay(&client, &TcpStream::connect(server)?, delay));
            }
        });
        let added = median_ping(address)?.saturating_sub(median_ping(server)?);
        Ok(Self { address, added })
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
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && pass_on(&buffer[..length])
    {}
}

fn median_ping(address: SocketAddr) -> Result<Duration> {
    let mut connection = redis::Client::open(format!("redis://{address}"))?.get_connection()?;
    let mut times = Vec::new();
    for _ in 0..PINGS {
        let sent = Instant::now();
        redis::cmd("PING").exec(&mut connection)?;
        times.push(sent.elapsed());
    }
    times.sort_unstable();
    Ok(times[PINGS / 2])
}
