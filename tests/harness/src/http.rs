//! An HTTP server on a loopback port, and hyper's client on one keep-alive connection to it.

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// It ends with its runtime.
pub async fn serve(routes: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

/// Dropping it hangs up.
pub struct Connection {
    sender: SendRequest<Body>,
    _driver: JoinSet<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Self {
        let socket = TokioIo::new(TcpStream::connect(address).await.unwrap());
        let (sender, connection) = handshake(socket).await.unwrap();
        Self {
            sender,
            _driver: JoinSet::from_iter([connection]),
        }
    }

    /// Returns the status and the headers.
    pub async fn post(&mut self, path: &str, buyer: &str) -> (u16, HeaderMap) {
        let request = Request::post(path)
            .header("host", "shop")
            .header("x-buyer", buyer);
        self.sender.ready().await.unwrap();
        let response = self
            .sender
            .send_request(request.body(Body::empty()).unwrap())
            .await
            .unwrap();
        let (head, body) = response.into_parts();
        to_bytes(Body::new(body), usize::MAX).await.unwrap();
        (head.status.as_u16(), head.headers)
    }
}
