//! Ways to read the replies to a list of commands. Each gives `None` for replies of another form.

use std::str::FromStr;
use std::time::Duration;

use crate::backend::data::RedisValue;
use crate::backend::time_left;

/// What the first command read, before any others ran.
pub(super) struct Former {
    pub bytes: Option<Vec<u8>>,
    pub was_replaced: bool,
}

/// Whether any command ran, and so whether the checks at the start passed.
pub(super) fn passed(replies: Vec<RedisValue>) -> Option<bool> {
    Some(!replies.is_empty())
}

/// The last reply, as an integer or a decimal string.
pub(super) fn number<T: FromStr>(replies: Vec<RedisValue>) -> Option<T> {
    optional_number(replies)?
}

/// The last reply, as a number or nil.
pub(super) fn optional_number<T: FromStr>(mut replies: Vec<RedisValue>) -> Option<Option<T>> {
    match replies.pop()? {
        RedisValue::Nil => Some(None),
        reply => reply.into_text()?.parse().ok().map(Some),
    }
}

/// Whether the first reply is 1. False if a check failed before it.
pub(super) fn is_one(replies: Vec<RedisValue>) -> Option<bool> {
    replies
        .first()
        .map_or(Some(false), |it| Some(it.as_integer()? == 1))
}

/// The reply to `PTTL`: `None` for a missing key, and `Duration::MAX` for no TTL.
pub(super) fn time_to_live(replies: Vec<RedisValue>) -> Option<Option<Duration>> {
    number(replies).map(|millis| (millis >= -1).then(|| time_left(millis)))
}

/// The first reply, as a string or nil.
pub(super) fn content(replies: Vec<RedisValue>) -> Option<Option<Vec<u8>>> {
    optional_bytes(replies.into_iter().next()?)
}

/// Each reply, as a string or nil.
pub(super) fn each_content(replies: Vec<RedisValue>) -> Option<Vec<Option<Vec<u8>>>> {
    replies.into_iter().map(optional_bytes).collect()
}

pub(super) fn former(replies: Vec<RedisValue>) -> Option<Former> {
    let was_replaced = replies.len() > 1;
    content(replies).map(|bytes| Former {
        bytes,
        was_replaced,
    })
}

/// The last reply, as a list of strings.
pub(super) fn contents(mut replies: Vec<RedisValue>) -> Option<Vec<Vec<u8>>> {
    strings(replies.pop()?)
}

/// Like [`contents`], or `None` if a check failed.
pub(super) fn contents_if_passed(mut replies: Vec<RedisValue>) -> Option<Option<Vec<Vec<u8>>>> {
    replies.pop().map_or(Some(None), |it| strings(it).map(Some))
}

pub(super) fn strings(reply: RedisValue) -> Option<Vec<Vec<u8>>> {
    reply
        .into_list()?
        .into_iter()
        .map(RedisValue::into_bytes)
        .collect()
}

/// Of a list in which each key is followed by its value.
pub(super) fn pairs<T>(contents: Vec<T>) -> impl Iterator<Item = (T, T)> {
    let mut contents = contents.into_iter();
    std::iter::from_fn(move || contents.next().zip(contents.next()))
}

fn optional_bytes(reply: RedisValue) -> Option<Option<Vec<u8>>> {
    match reply {
        RedisValue::Nil => Some(None),
        reply => reply.into_bytes().map(Some),
    }
}
