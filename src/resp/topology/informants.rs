//! Connections to the sentinels and nodes that are asked about others, which are kept from one question to the next.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::config::{Address, Deployment};
use crate::failure::Failure;
use crate::resp::connection::dialer::{Dialer, Purpose};
use crate::resp::connection::{CloseOnDrop, Connection};

pub(super) struct InformantConnections {
    dialer: Arc<Dialer>,
    idle: Mutex<HashMap<Address, CloseOnDrop>>,
}

impl InformantConnections {
    pub fn new(dialer: Arc<Dialer>) -> Self {
        let idle = Mutex::default();
        Self { dialer, idle }
    }

    /// The connection ends if this fails, or is dropped while it waits for the answer.
    pub async fn ask<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        informant: &Address,
        question: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Failure> {
        let target = &self.dialer.target;
        let Deployment::Sentinel { .. } = target.deployment else {
            return self.ask_as(informant, Purpose::Other, &question).await;
        };
        let on_demand = target.settings.sentinel_login_on_demand;
        let ask = |logs_in| self.ask_as(informant, Purpose::Sentinel { logs_in }, &question);
        match ask(!on_demand).await {
            Err(refusal) if on_demand && refusal.to_string().contains("NOAUTH") => {}
            outcome => return outcome,
        }
        ask(true).await
    }

    async fn ask_as<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        informant: &Address,
        purpose: Purpose,
        question: &impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Failure> {
        let connection = self.connection_to(informant, purpose);
        connection.opened().await?;
        let in_use = self.idle.lock().remove_entry(informant);
        let answer = question(connection).await?;
        self.idle.lock().extend(in_use);
        Ok(answer)
    }

    /// It may still be opening for an earlier question.
    fn connection_to(&self, informant: &Address, purpose: Purpose) -> Arc<Connection> {
        let mut idle = self.idle.lock();
        let interval = self.dialer.target.settings.ping_interval;
        let is_usable =
            |kept: &&CloseOnDrop| !kept.0.is_closed() && !kept.0.has_missed_a_ping(interval);
        if let Some(kept) = idle.get(informant).filter(is_usable) {
            return kept.0.clone();
        }
        let connection = self.dialer.dial(informant, purpose, &Handle::current());
        idle.insert(informant.clone(), CloseOnDrop(connection.clone()));
        connection
    }

    pub fn retain(&self, keep: impl Fn(&Address) -> bool) {
        self.idle.lock().retain(|address, _| keep(address));
    }
}
