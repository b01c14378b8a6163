//! Finding out soon that the server was away, and may have lost holds.
//!
//! The driver does not read from an idle connection, so only a request can tell that it has ended.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Shared;

const PERIOD: Duration = Duration::from_millis(250);

impl Shared {
    /// Pings the server while the client has a hold, and has the holds checked when it answers again.
    pub async fn heartbeat(self: Arc<Self>) {
        let mut was_away = false;
        loop {
            self.gates.until_any().await;
            sleep(PERIOD).await;
            let answers = self
                .in_background(async |link| link.ping().await)
                .await
                .is_ok();
            if answers && was_away {
                self.pool.recheck.request();
            }
            was_away = !answers;
        }
    }
}
