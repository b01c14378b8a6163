//! Telling twemproxy from an outage. It hangs up on a command that it does not know, and so on the driver's greeting.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use fred::error::{Error, ErrorKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::failure::{Failure, FailureKind};

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
const CLIENT_ID: &[u8] = b"*2\r\n$6\r\nCLIENT\r\n$2\r\nID\r\n";

/// Fails if that is why the driver could not connect.
pub(super) async fn rule_out(
    server: SocketAddr,
    error: &Error,
    limit: Duration,
) -> Result<(), Failure> {
    let may_be_a_hang_up = !matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Auth)
        && !error.details().contains("ConnectionRefused");
    if may_be_a_hang_up && let Ok(Ok(true)) = timeout(limit, hangs_up_on_client_id(server)).await {
        let cause = "it answers PING and hangs up on CLIENT ID, as twemproxy (nutcracker) does, which is not \
                     supported: connect to Redis itself, or through a proxy such as Envoy";
        return Err(Failure::new(FailureKind::Config, cause));
    }
    Ok(())
}

/// A server that is stopping and a bad link hang up too, but on any command, and not again and again on one.
async fn hangs_up_on_client_id(server: SocketAddr) -> io::Result<bool> {
    for pings in [4, 1, 3, 0, 5, 2] {
        let mut stream = TcpStream::connect(server).await?;
        for _ in 0..pings {
            let pong = exchange(&mut stream, PING).await?;
            if !(pong.starts_with(b"+PONG") || pong.starts_with(b"-NOAUTH")) {
                return Ok(false);
            }
        }
        if (exchange(&mut stream, CLIENT_ID).await).is_ok_and(|it| !it.is_empty()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The reply is empty if the server hangs up.
async fn exchange(stream: &mut TcpStream, command: &[u8]) -> io::Result<Vec<u8>> {
    stream.write_all(command).await?;
    let mut reply = Vec::with_capacity(256);
    stream.read_buf(&mut reply).await?;
    Ok(reply)
}
