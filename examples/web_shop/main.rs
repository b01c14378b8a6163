//! Serves a flash sale over HTTP: `cargo run --features tower --example web_shop [-- URL]`.

mod shop;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use harness::example::{Backend, Result, exit_code};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(serve().await)
}

async fn serve() -> Result<()> {
    let backend = Backend::choose(std::env::args().skip(1).collect())?;
    let client = backend.connect().await?;
    client
        .get_atomic_long("web_shop:stock")
        .compare_and_set(0, 5)
        .await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    println!(
        "Buy with `curl -i -X POST -H 'x-buyer: ann' http://{address}/buy`, and stop with Ctrl-C."
    );
    axum::serve(listener, shop::routes(client.clone()))
        .with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) })
        .await?;
    client.shutdown().await;
    Ok(())
}
