//! The committed rows that are the locks. Nothing else decides who holds one.

use std::time::Duration;

use mysql_async::Params;

use super::errors;
use super::link::Link;
use super::sql::Sql;
use crate::failure::Failure;
use crate::runtime::clock;

type Result<T> = std::result::Result<T, Failure>;

/// A record that has not expired.
pub(super) struct Record {
    pub holder: Vec<u8>,
    pub gate: Vec<u8>,
    pub left: Duration,
    pub waiters: usize,
    /// False on a read-only server.
    writable: bool,
}

/// The record of one name, over one connection.
pub(super) struct Row<'a> {
    pub link: &'a mut Link,
    pub sql: &'a Sql,
    pub name: &'a str,
}

fn micros(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}

impl Row<'_> {
    pub async fn read(&mut self) -> Result<Option<Record>> {
        let mut rows = self.link.read(&self.sql.read, (self.name,)).await?;
        Ok(rows
            .pop()
            .map(|(holder, gate, left, waiters, writable)| Record {
                holder,
                gate,
                left: Duration::from_micros(left),
                waiters,
                writable,
            }))
    }

    /// Fails if a read-only server has the record, since that can neither change nor confirm it.
    async fn read_writable(&mut self) -> Result<Option<Record>> {
        let record = self.read().await?;
        if record.as_ref().is_some_and(|record| !record.writable) {
            // A new connection may lead to the new primary.
            self.link.discard();
            return Err(errors::read_only());
        }
        Ok(record)
    }

    async fn read_of(&mut self, holder: &str) -> Result<Option<Record>> {
        let record = self.read_writable().await?;
        Ok(record.filter(|record| record.holder == holder.as_bytes()))
    }

    /// `None` if it is taken, with a gate named after its holder. Otherwise the time that another has left.
    pub async fn take(&mut self, holder: &str, ttl: Duration) -> Result<Option<Duration>> {
        let ttl = micros(ttl);
        let params = (self.name, holder, holder, ttl, holder, holder, ttl);
        let written = self.link.write(&self.sql.take, params).await?;
        // The changed rows and the insert id each tell. Both are checked, in case a proxy garbles one.
        let taken = written.changed && written.insert_id == 0;
        Ok((!taken).then(|| Duration::from_micros(written.insert_id)))
    }

    /// False if the hold is gone.
    pub async fn prolong(&mut self, holder: &str, ttl: Duration) -> Result<bool> {
        let params = (micros(ttl), self.name, holder);
        let sent = clock::now();
        if !ttl.is_zero() && self.link.write(&self.sql.prolong, params).await?.changed {
            return Ok(true);
        }
        match self.read_of(holder).await? {
            // It needed the change, so the server was read-only until a moment ago.
            Some(record) if record.left + (clock::now() - sent) < ttl => Err(errors::read_only()),
            record => Ok(record.is_some()),
        }
    }

    /// The time that the new holder has, or `None` if the old hold is gone. The gate stays.
    pub async fn pass(&mut self, from: &str, to: &str, ttl: Duration) -> Result<Option<Duration>> {
        let params = (to, micros(ttl), self.name, from);
        if self.change_hold(from, &self.sql.pass, params).await? {
            return Ok(Some(ttl));
        }
        let done_before = self.read_of(to).await?;
        Ok(done_before.map(|record| record.left.min(ttl)))
    }

    /// How many other clients have waited for this hold, or `None` if it is gone.
    pub async fn delete(&mut self, holder: &str) -> Result<Option<usize>> {
        let (sql, params) = (self.sql, (self.name, holder));
        // MySQL's DELETE returns no columns, and the usual release should still be one statement.
        if self.link.write(&sql.delete_unwanted, params).await?.changed {
            return Ok(Some(0));
        }
        let Some(record) = self.read_of(holder).await? else {
            return Ok(None);
        };
        let deleted = self.change_hold(holder, &sql.delete, params).await?;
        Ok(deleted.then_some(record.waiters))
    }

    pub async fn force(&mut self) -> Result<bool> {
        let written = self.link.write(&self.sql.force, (self.name,)).await?;
        if !written.changed {
            self.read_writable().await?;
        }
        Ok(written.changed)
    }

    pub async fn count_waiter(&mut self, client_id: &str) -> Result<()> {
        let (statement, params) = (&self.sql.count_waiter, (self.name, client_id));
        self.link.write(statement, params).await.map(drop)
    }

    /// `None` if the hold is gone. One that is still there after the draw had no successor before it, so
    /// tokens rise in the order of holds.
    pub async fn draw_token(&mut self, holder: &str) -> Result<Option<u64>> {
        let drawn = self.link.write(&self.sql.draw_token, (self.name,)).await?;
        let params = (drawn.insert_id, self.name, holder);
        let stored = self
            .change_hold(holder, &self.sql.store_token, params)
            .await?;
        Ok(stored.then_some(drawn.insert_id))
    }

    /// False if the hold is gone. Only a read-only server leaves one unchanged that is there.
    async fn change_hold(
        &mut self,
        holder: &str,
        statement: &str,
        params: impl Into<Params>,
    ) -> Result<bool> {
        let changed = self.link.write(statement, params).await?.changed;
        if !changed && self.read_of(holder).await?.is_some() {
            return Err(errors::read_only());
        }
        Ok(changed)
    }
}
