//! Users' own Lua.

use std::fmt;
use std::sync::Arc;

use super::handle::{DataClient, Handle};
use super::object::{ObjectKind, Repeat};
use crate::backend::data::{RedisValue, decimal};
use crate::error::{Error, Result};
use crate::failure::{Failure, FailureKind};

static KIND: ObjectKind = ObjectKind::with_one_key("script");

const WRAPPER: &str = include_str!("../../lua/data/user_script.lua");

/// Runs Lua on the server, atomically and never twice.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("redis://127.0.0.1").await?;
/// const SELL: &str = "
///     if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then return -1 end
///     return redis.call('DECRBY', KEYS[1], ARGV[1])";
/// let left = client.get_script().eval(SELL, ["stock:tea"], ["2"]).await?;
/// assert_eq!(left.as_integer(), Some(-1));
/// # Ok(()) }
/// ```
///
/// On `memory://` it needs the cargo feature `memory-scripts`.
#[derive(Clone)]
pub struct RScript(Arc<DataClient>);

impl RScript {
    pub(crate) fn new(client: &Arc<DataClient>) -> Self {
        Self(client.clone())
    }

    /// `eval(mode, script, returnType, keys, values...)`. The names in `keys` get the client's
    /// [prefix](crate::Config::name_prefix), and in a cluster they must share a hash slot. The arguments pass through no codec.
    ///
    /// # Errors
    ///
    /// - [`InvalidArgument`](Error::InvalidArgument) if the script does not compile.
    /// - [`OutcomeUnknown`](Error::OutcomeUnknown) if its reply was lost, or if it raised or returned an error. The message
    ///   then has that error, and what the script wrote before it stays.
    /// - Otherwise as for [`RBucket`](crate::RBucket#errors).
    pub async fn eval(
        &self,
        script: &str,
        keys: impl IntoIterator<Item: AsRef<str>>,
        arguments: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<RedisValue> {
        let handles = Vec::from_iter(
            keys.into_iter()
                .map(|it| Handle::new(&self.0, &KIND, it.as_ref())),
        );
        handles.iter().try_for_each(|it| it.store().map(drop))?;
        let keys = Vec::from_iter(handles.iter().map(|it| it.key.as_bytes()));
        let mut words = vec![wrapped(script).into(), decimal(keys.len())];
        words.extend(keys.iter().map(|it| it.to_vec()));
        words.extend(arguments.into_iter().map(|it| it.as_ref().to_vec()));

        let handle = (handles.first().cloned())
            .unwrap_or_else(|| Handle::new(&self.0, &KIND, "with no keys"));
        handle.check_size(words.iter().map(Vec::len).sum())?;
        let reply = handle
            .request(Repeat::IfNotApplied, |store| {
                store.send(&keys, "EVAL", &words)
            })
            .await?;
        let mut parts = reply.into_list().into_iter().flatten();
        match (parts.next(), parts.next()) {
            (Some(RedisValue::Integer(1)), reply) => Ok(reply.unwrap_or(RedisValue::Nil)),
            (_, error) => Err(raised(
                &handle,
                error.and_then(RedisValue::into_bytes).unwrap_or_default(),
            )),
        }
    }
}

/// A first line that gives the script's flags must stay the first.
fn wrapped(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}');
    let flags = script
        .split_inclusive('\n')
        .next()
        .filter(|it| it.starts_with("#!"))
        .unwrap_or_default();
    [
        flags,
        &WRAPPER.replacen("--[[script]]", &script[flags.len()..], 1),
    ]
    .concat()
}

fn raised(handle: &Handle, message: Vec<u8>) -> Error {
    let message = String::from_utf8_lossy(&message).replace(char::is_control, " ");
    Failure::new(FailureKind::Interrupted, message).to_error(&**handle)
}

impl fmt::Debug for RScript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RScript").finish_non_exhaustive()
    }
}
