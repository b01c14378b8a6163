//! Ways to read the replies to a list of commands. Each gives `None` for replies of another form.

use std::str::FromStr;

use crate::backend::data::RedisValue;

/// Whether any command ran, and so whether the checks at the start passed.
pub(super) fn passed(replies: Vec<RedisValue>) -> Option<bool> {
    Some(!replies.is_empty())
}

/// The last reply, as an integer or a decimal string.
pub(super) fn number<T: FromStr>(mut replies: Vec<RedisValue>) -> Option<T> {
    replies.pop()?.into_text()?.parse().ok()
}

/// Whether the last reply is 1.
pub(super) fn is_one(replies: Vec<RedisValue>) -> Option<bool> {
    Some(number::<i64>(replies)? == 1)
}

/// The first reply, as a string or nil.
pub(super) fn content(replies: Vec<RedisValue>) -> Option<Option<Vec<u8>>> {
    match replies.into_iter().next()? {
        RedisValue::Nil => Some(None),
        reply => reply.into_bytes().map(Some),
    }
}

/// The last reply, as a list of strings.
pub(super) fn contents(mut replies: Vec<RedisValue>) -> Option<Vec<Vec<u8>>> {
    match replies.pop()? {
        RedisValue::List(items) => items.into_iter().map(RedisValue::into_bytes).collect(),
        _ => None,
    }
}
