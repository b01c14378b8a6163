//! Connections to the sentinels and nodes that are asked about others, which are kept from one question to the next.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::connection::{CloseOnDrop, Connection};
use super::dialer::{Dialer, Purpose};
use crate::config::{Address, Deployment};
use crate::failure::Failure;

pub(super) struct InformantConnections {
    dialer: Arc<Dialer>,
    idle: Mutex<HashMap<Address, CloseOnDrop>>,
}

impl InformantConnections {
    pub fn new(dialer: Arc<Dialer>) -> Self {
        let idle = Mutex::default();
        Self { dialer, idle }
    }

    /// The connection ends if this fails or is dropped.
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
        let idle = (self.idle.lock().remove(informant)).filter(|idle| idle.0.is_open());
        let dial = || CloseOnDrop(self.dialer.dial(informant, purpose, &Handle::current()));
        let connection = idle.unwrap_or_else(dial);
        connection.0.opened().await?;
        let answer = question(connection.0.clone()).await?;
        self.idle.lock().insert(informant.clone(), connection);
        Ok(answer)
    }

    pub fn retain(&self, keep: impl Fn(&Address) -> bool) {
        self.idle.lock().retain(|address, _| keep(address));
    }
}
