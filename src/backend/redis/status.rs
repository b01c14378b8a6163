//! A look at a lock of any kind.

use std::sync::LazyLock;

use super::call::framed;
use super::session::{Session, wrong_type};
use super::{fair, read_write};
use crate::backend::time_left;
use crate::backend::{LockHolder, LockKind, LockStatus};
use crate::failure::Failure;
use crate::resp::{Operation, Outcome, Replication, Script, keys, unreadable_reply};

static SCRIPT: LazyLock<Script> = script!["shared/holders", "status/describe"];

pub(super) async fn describe(session: &Session, key: &str) -> Result<LockStatus, Failure> {
    let timeout = session.timing.response_timeout;
    let operation = Operation::new(&SCRIPT, key, Replication::Ignored, timeout);
    let operation = framed(operation, "describe", &[fair::queue(key)], &[""; 0]);
    let mut status = match session.redis.run(operation).await? {
        Outcome::Data(pttl, texts) => read(key, pttl, texts).ok_or_else(unreadable_reply)?,
        Outcome::Foreign(data) => return Err(wrong_type(key, &data, "a lock")),
        _ => return Err(unreadable_reply()),
    };
    let channel = match status.kind {
        LockKind::Ordinary => keys::channel(key).to_string(),
        LockKind::ReadWrite => read_write::channel(key),
        LockKind::Fair => return Ok(status),
    };
    status.waiters = session.redis.listeners(&channel).await.ok();
    Ok(status)
}

fn read(key: &str, pttl: i64, texts: Vec<Vec<u8>>) -> Option<LockStatus> {
    let texts: Result<Vec<String>, _> = texts.into_iter().map(String::from_utf8).collect();
    let [queued, has_sides, fields @ ..] = texts.as_deref().ok()? else {
        return None;
    };
    let queued = queued.parse().ok()?;
    let kind = match (has_sides == "1", queued) {
        (true, _) => LockKind::ReadWrite,
        (false, 0) => LockKind::Ordinary,
        (false, _) => LockKind::Fair,
    };
    let holder = |[field, count]: &[String; 2]| {
        let writer = field.strip_suffix(":write");
        LockHolder {
            owner: writer.unwrap_or(field).to_owned(),
            count: count.parse().ok(),
            is_reader: kind == LockKind::ReadWrite && writer.is_none(),
        }
    };
    let mut holders: Vec<LockHolder> = fields.as_chunks().0.iter().map(holder).collect();
    holders.sort_by(|a, b| (a.is_reader, &a.owner).cmp(&(b.is_reader, &b.owner)));
    Some(LockStatus {
        key: key.to_owned(),
        kind,
        time_to_live: (!holders.is_empty()).then(|| time_left(pttl)),
        holders,
        waiters: Some(queued),
    })
}
