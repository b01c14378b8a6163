//! URLs, certificates and networks as users have them.

mod network;
#[cfg(all(feature = "tls", feature = "mysql", feature = "zookeeper"))]
mod tls;
mod urls;

use ferrisson::{Client, Config, Error, Result};
use harness::wait::soon;

async fn assert_works(config: Config) -> Result<()> {
    let client = Client::with_config(config).await?;
    soon(client.get_lock("orders").with_lock(async {})).await
}

/// The message of the `Config` error, which has each of these parts and no password.
async fn assert_refused(config: Config, parts: &[&str]) {
    match soon(Client::with_config(config.clone())).await {
        Err(Error::Config { message, .. }) => {
            assert!(
                parts.iter().all(|it| message.contains(it)) && !message.contains("secret"),
                "{parts:?}: {message}"
            );
        }
        other => panic!("{config:?}, {parts:?}: {other:?}"),
    }
}
