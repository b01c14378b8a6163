//! A look at a lock of any kind.

use std::sync::LazyLock;

use super::session::Session;
use super::{fair, read_write};
use crate::backend::{LockHolder, LockKind, LockStatus, time_left};
use crate::failure::Failure;
use crate::resp::{RedisValue, Script, keys, unreadable_reply};

static SCRIPT: LazyLock<Script> = script!["shared/holders", "status/describe", "status/token"];

pub(super) async fn describe(session: &Session, key: &str) -> Result<LockStatus, Failure> {
    let (script, keys) = ((&*SCRIPT, "a lock"), (key, &[fair::queue(key)][..]));
    let timeout = session.timing.response_timeout;
    let replies = session.query(script, "describe", keys, &[""; 0], timeout);
    let mut status = read(key, replies.await?).ok_or_else(unreadable_reply)?;
    let channel = match status.kind {
        LockKind::Ordinary => keys::channel(key).to_string(),
        LockKind::ReadWrite => read_write::channel(key),
        LockKind::Fair => return Ok(status),
    };
    status.waiters = session.redis.listeners(&channel).await.ok();
    Ok(status)
}

pub(super) async fn last_token(session: &Session, key: &str) -> Result<u64, Failure> {
    let (counter, timeout) = (
        [keys::token(key).to_string()],
        session.timing.response_timeout,
    );
    let replies = session.query(
        (&SCRIPT, "a lock"),
        "token",
        (key, &counter),
        &[""; 0],
        timeout,
    );
    let token = replies
        .await?
        .pop()
        .and_then(|it| it.into_text()?.parse().ok());
    token.ok_or_else(unreadable_reply)
}

fn read(key: &str, replies: Vec<RedisValue>) -> Option<LockStatus> {
    let texts: Option<Vec<String>> = replies.into_iter().map(RedisValue::into_text).collect();
    let [pttl, queued, has_sides, fields @ ..] = texts.as_deref()? else {
        return None;
    };
    let (pttl, queued) = (pttl.parse().ok()?, queued.parse().ok()?);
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
