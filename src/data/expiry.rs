//! The existence and the TTL of a whole object, with all its keys.

use std::time::{Duration, SystemTime};

use super::object::{Object, Repeat};
use super::replies::{is_one, time_to_live};
use crate::backend::data::{Condition, DataCommand, command, decimal};
use crate::backend::{Expiry, When};
use crate::error::{Error, Result};
use crate::expiry::millis_since_1970;

/// The methods of everything that has a key, for a type with a `handle`.
macro_rules! key_methods {
    () => {
        /// The object's name.
        pub fn name(&self) -> &str {
            &self.handle.name
        }

        /// `delete()`: false if it did not exist. It deletes the key whatever that holds.
        pub async fn delete(&self) -> Result<bool> {
            self.handle.delete().await
        }

        expiry_methods!(handle);
    };
}

/// What `PTTL` gives for a key that exists.
const EXISTS: Condition = Condition::Within(-1..=i64::MAX);

impl Object {
    pub(super) async fn delete(&self) -> Result<bool> {
        self.on_all_keys(Vec::new(), command("DEL", [])).await
    }

    pub(super) async fn expire(&self, ttl: Duration, when: When) -> Result<bool> {
        let millis = self.ttl_millis(ttl)?;
        let (applies_without_ttl, ttls) = Expiry::After(millis, when).applies_to();
        let least = if applies_without_ttl { -1 } else { 0 };
        let mut conditions = vec![Condition::Within(least..=*ttls.end())];
        conditions.extend((*ttls.start() > 0).then(|| Condition::Outside(0..=ttls.start() - 1)));
        self.on_all_keys(conditions, command("PEXPIRE", [decimal(millis)]))
            .await
    }

    pub(super) async fn expire_at(&self, time: SystemTime) -> Result<bool> {
        let millis = millis_since_1970(time).map_err(|problem| Error::invalid(self, problem))?;
        self.on_all_keys(vec![EXISTS], command("PEXPIREAT", [decimal(millis)]))
            .await
    }

    pub(super) async fn clear_expire(&self) -> Result<bool> {
        self.on_all_keys(Vec::new(), command("PERSIST", [])).await
    }

    pub(super) async fn time_to_live(&self) -> Result<Option<Duration>> {
        self.read(&[self.on_lead_key(command("PTTL", []))], time_to_live)
            .await
    }

    fn on_lead_key(&self, command: DataCommand) -> DataCommand {
        match (self.kind.lead_key)(&self.key) {
            Some(key) => command.on(key),
            None => command,
        }
    }

    /// The conditions are on the TTL.
    async fn on_all_keys(&self, conditions: Vec<Condition>, change: DataCommand) -> Result<bool> {
        let check = |condition| self.on_lead_key(command("PTTL", [])).check(condition);
        let mut commands = Vec::from_iter(conditions.into_iter().map(check));
        let others = (self.kind.on_other_keys)(&self.key, &change);
        commands.push(self.on_lead_key(change));
        commands.extend(others);
        self.run(Repeat::IfNotApplied, &commands, is_one).await
    }
}
