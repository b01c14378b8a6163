//! Making the node of a cool-down last for its delay, whatever becomes of this client.
//!
//! On default settings a server ends a node on time only by ending its session: it refuses nodes with a TTL, and
//! a persistent node would block Curator for ever. So a delay that is longer than the client's session timeout
//! gets a session of its own, with the delay as its timeout, which is then left to expire.

use std::time::Duration;

use tokio::time::timeout;
use zookeeper_client::{CreateMode, Error};

use super::connection::Connection;
use super::errors::failure;
use super::nodes::Nodes;
use super::queue::Queue;
use super::session::Session;
use crate::backend::Claim;
use crate::failure::{Failure, FailureKind};

impl Queue {
    /// For a hold whose node has just been confirmed over `connection`. False if that node is gone. After a
    /// failure the hold stays, so the lock is closed for as long as this client keeps its session.
    pub async fn secure_cool_down(
        &mut self,
        session: &Session,
        connection: &Connection,
        claim: &Claim,
    ) -> Result<bool, Failure> {
        if claim.ttl <= connection.session_timeout() {
            return Ok(true);
        }
        let Some(old) = (self.holds.of(claim.id).next()).map(|hold| hold.node.name.clone()) else {
            return Ok(false);
        };
        let moved = move_to_new_session(
            session,
            &connection.host,
            self.holder_nodes(),
            &old,
            claim.ttl,
        );
        let moved = timeout(claim.timeout, moved).await;
        let Some(new) = moved.map_err(|_| Failure::timed_out(claim.timeout))?? else {
            self.revoke(|hold| hold.id == claim.id);
            return Ok(false);
        };
        // The client still deletes the node on time, since a restart gives every session a new term.
        self.holds.rename_node(claim.id, new);
        Ok(true)
    }
}

/// Gives the name of the node that has taken the place of `old`, or `None` if that is gone.
async fn move_to_new_session(
    session: &Session,
    host: &str,
    nodes: &Nodes,
    old: &str,
    delay: Duration,
) -> Result<Option<String>, Failure> {
    let (connection, mut driver) = session.open_another(host, delay).await?;
    let granted = connection.session_timeout();
    if granted < delay {
        // The driver closes a session that nobody uses.
        drop(connection);
        tokio::spawn(async move { driver.run_until_broken().await });
        return Err(too_long(delay, granted));
    }
    // The driver is dropped afterwards, which hangs up and leaves the session open.
    tokio::select! {
        biased;
        () = driver.run_until_broken() => Err(Failure::transient("the connection was lost")),
        replaced = replace(&connection, nodes, old) => replaced,
    }
}

/// One transaction, and the new node has the number of the old. So no waiter ever finds the place empty.
async fn replace(
    connection: &Connection,
    nodes: &Nodes,
    old: &str,
) -> Result<Option<String>, Failure> {
    let (_, new) = nodes.role.name_beside(old);
    let failure = |error| failure(error, nodes.path.as_str());
    let mut multi = connection.client.new_multi_writer();
    let ephemeral = CreateMode::Ephemeral.with_acls(connection.acls);
    (multi.add_create(&nodes.path.child(&new), &[], &ephemeral)).map_err(failure)?;
    (multi.add_delete(&nodes.path.child(old), None)).map_err(failure)?;
    match multi.commit().await.map_err(Error::from) {
        Ok(_) => Ok(Some(new)),
        Err(Error::NoNode) => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

fn too_long(delay: Duration, longest: Duration) -> Failure {
    let cause = format!(
        "a delay of {delay:?} is longer than the servers' `maxSessionTimeout` of {longest:?}, which is the \
         longest that ZooKeeper keeps a lock for a client that has ended. The lock stays closed for the delay \
         only if this client runs that long. Raise `maxSessionTimeout`, or shorten the delay"
    );
    Failure::new(FailureKind::Unsupported, cause)
}
