//! Finding out soon that the server was away or has been demoted, and may have lost holds.
//!
//! The driver does not read from an idle connection, so only a request can tell that it has ended.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::link::Link;
use super::sql::WRITABLE;
use super::{Shared, errors};
use crate::failure::Failure;

const PERIOD: Duration = Duration::from_millis(250);

impl Shared {
    /// Asks the server while the client has a hold, and has the holds checked when it answers again.
    pub async fn heartbeat(self: Arc<Self>) {
        let mut was_away = false;
        loop {
            self.gates.until_any().await;
            sleep(PERIOD).await;
            let answers = self.in_background(check_writable).await.is_ok();
            if answers && was_away {
                self.pool.recheck.request();
            }
            was_away = !answers;
        }
    }
}

async fn check_writable(link: &mut Link) -> Result<(), Failure> {
    if link.read::<bool>(&format!("SELECT {WRITABLE}"), ()).await? == [true] {
        return Ok(());
    }
    // A new connection may lead to the new primary.
    link.discard();
    Err(errors::read_only())
}
