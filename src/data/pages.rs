//! Reading and writing large collections in steps, each of which keeps the server busy only briefly.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::handle::Handle;
use super::object::{LARGEST_REQUEST, Object, Repeat};
use super::replies::{contents, contents_if_passed, strings};
use crate::backend::data::{Condition, DataCommand, RedisValue, command, decimal, index_range};
use crate::error::{Error, Result};

/// How many items one step has.
pub(super) const PAGE: usize = 1000;

/// Each has the strings of one reply. They end at the first error.
pub(super) type Pages = BoxStream<'static, Result<Vec<Vec<u8>>>>;

/// Items that are fetched as they are needed. It is a `Stream`.
#[must_use = "it fetches nothing unless it is read"]
pub struct DataStream<T>(BoxStream<'static, Result<T>>);

impl<T> DataStream<T> {
    pub(super) fn new(items: impl Stream<Item = Result<T>> + Send + 'static) -> Self {
        Self(items.fuse().boxed())
    }

    /// `decode` takes the strings of one item from a page.
    pub(super) fn of_pages<const WIDTH: usize>(
        pages: Pages,
        decode: impl Fn([Vec<u8>; WIDTH]) -> Result<T> + Send + 'static,
    ) -> Self {
        let items = |page: Vec<_>| {
            let (count, mut strings) = (page.len() / WIDTH, page.into_iter());
            stream::iter(
                (0..count)
                    .map(move |_| Ok([(); WIDTH].map(|()| strings.next().unwrap_or_default()))),
            )
        };
        Self::new(
            pages
                .map_ok(items)
                .try_flatten()
                .map(move |item: Result<_>| decode(item?)),
        )
    }

    /// The next item, for callers that do without the `Stream` trait. It is cancel safe.
    pub async fn recv(&mut self) -> Option<Result<T>> {
        self.0.next().await
    }
}

impl<T> Stream for DataStream<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T> fmt::Debug for DataStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataStream").finish_non_exhaustive()
    }
}

/// The pages of `HSCAN`, `SSCAN` or `ZSCAN`.
pub(super) fn scan(handle: &Handle, name: &'static str) -> Pages {
    let read = |reply: RedisValue| {
        let [cursor, page] = reply.into_list()?.try_into().ok()?;
        Some((cursor.into_bytes()?, strings(page)?))
    };
    let step = move |(handle, cursor): (Handle, Option<Vec<u8>>)| async move {
        let Some(cursor) = cursor else {
            return Ok(None);
        };
        let arguments = [
            handle.key.as_bytes().into(),
            cursor,
            "COUNT".into(),
            decimal(PAGE),
        ];
        let (cursor, page) = handle.send(Repeat::Always, name, &arguments, read).await?;
        Ok(Some((page, (handle, Some(cursor).filter(|it| it != b"0")))))
    };
    stream::try_unfold((handle.clone(), Some("0".into())), step).boxed()
}

/// All strings of a scan whose items have `width` of them. It leaves out an item that the scan gives twice.
pub(super) async fn distinct(mut pages: Pages, width: usize) -> Result<Vec<Vec<u8>>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    while let Some(mut page) = pages.try_next().await? {
        for item in page
            .chunks_exact_mut(width)
            .filter(|it| seen.insert(it[0].clone()))
        {
            all.extend(item.iter_mut().map(std::mem::take));
        }
    }
    Ok(all)
}

/// The reply to `read`, if the command `length` counts one page at most.
pub(super) async fn if_small(
    object: &Object,
    length: &'static str,
    read: DataCommand,
) -> Result<Option<Vec<Vec<u8>>>> {
    let is_small = command(length, []).check(Condition::Within(0..=PAGE as i64));
    object.read(&[is_small, read], contents_if_passed).await
}

/// How a list or a sorted set is read by index.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub length: &'static str,
    pub range: &'static str,
    pub with_scores: bool,
}

impl Indexed {
    fn command(self, from: impl ToString, to: impl ToString) -> DataCommand {
        let scores = self.with_scores.then(|| "WITHSCORES".into());
        command(
            self.range,
            Vec::from_iter([decimal(from), decimal(to)].into_iter().chain(scores)),
        )
    }

    /// Takes indexes as `LRANGE` does. Up to a page is read at one moment.
    pub async fn read(self, handle: &Handle, from: i64, to: i64) -> Result<Vec<Vec<u8>>> {
        if (from < 0) == (to < 0) && to.saturating_sub(from) < PAGE as i64 {
            return handle.read(&[self.command(from, to)], contents).await;
        }
        if let Some(all) = if_small(handle, self.length, self.command(from, to)).await? {
            return Ok(all);
        }
        let length = handle.count(self.length).await? as usize;
        self.pages(handle, index_range(from, to, length))
            .try_concat()
            .await
    }

    pub fn pages(self, handle: &Handle, indexes: Range<usize>) -> Pages {
        let step = move |(handle, left): (Handle, Range<usize>)| async move {
            if left.is_empty() {
                return Ok(None);
            }
            let end = left.end.min(left.start + PAGE);
            let page = handle
                .read(&[self.command(left.start, end - 1)], contents)
                .await?;
            Ok((!page.is_empty()).then_some((page, (handle, end..left.end))))
        };
        stream::try_unfold((handle.clone(), indexes), step).boxed()
    }
}

/// Splits the arguments of many items, each of which has `width`, into those of one request each.
pub(super) fn in_requests(arguments: Vec<Vec<u8>>, width: usize) -> Vec<Vec<Vec<u8>>> {
    let (mut requests, mut size) = (Vec::<Vec<_>>::new(), 0);
    let mut arguments = arguments.into_iter().peekable();
    while arguments.peek().is_some() {
        let item = Vec::from_iter(arguments.by_ref().take(width));
        let item_size: usize = item.iter().map(Vec::len).sum();
        size += item_size;
        match requests.last_mut() {
            Some(last) if last.len() < PAGE * width && size <= LARGEST_REQUEST / 2 => {
                last.extend(item)
            }
            _ => {
                requests.push(item);
                size = item_size;
            }
        }
    }
    requests
}

/// The error of a write that has done this many steps before.
pub(super) fn after_steps(steps: usize) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Unavailable { message, source } if steps > 0 => Error::OutcomeUnknown {
            message: format!("a part of the change was made, and then: {message}"),
            source,
        },
        error => error,
    }
}
