//! Finding out whether a connection leads to one server.
//!
//! A proxy for several may send a script to the server of its first key, and say nothing of the others. So objects
//! share a call only on proof that all keys go to the same server.

use futures_util::future::{try_join, try_join_all};

use super::Connection;
use crate::failure::Failure;
use crate::resp::frames::{number, text};

const RUN_ID_SCRIPT: &str = include_str!("../../../lua/status/run_id.lua");
/// How many keys must lead to the server that `INFO` describes.
const KEYS_TO_TRY: usize = 64;

impl Connection {
    /// Asks only once. `name` is one that this client uses, so that its ACL allows similar ones.
    pub async fn prove_one_server(&self, name: &str) -> Result<bool, Failure> {
        let finding = (self.has_one_server).get_or_try_init(|| self.try_keys_like(name));
        finding.await.copied()
    }

    async fn try_keys_like(&self, name: &str) -> Result<bool, Failure> {
        let id = self.query_if_allowed("CLIENT", vec!["ID".into()]);
        let (id, info) = try_join(id, self.info(Some("server"))).await?;
        let (Some(_), Some(run_id)) = (id.as_ref().and_then(number), info.get("run_id")) else {
            return Ok(false);
        };
        let leads_there = async |index| {
            let arguments = vec![RUN_ID_SCRIPT.into(), 1.into(), variant(name, index).into()];
            let reply = self.query_if_allowed("EVAL", arguments).await?;
            Ok::<_, Failure>(reply.as_ref().and_then(text) == Some(run_id))
        };
        // One goes first, so that a refusal fills no log.
        Ok(leads_there(0).await?
            && !(try_join_all((1..KEYS_TO_TRY).map(leads_there)).await?).contains(&false))
    }
}

/// A name that begins like this one, and has a hash tag of its own.
fn variant(name: &str, index: usize) -> String {
    let tag_end = (name.find('{')).and_then(|start| Some(start + name[start..].find('}')?));
    let (before, after) = name.split_at(tag_end.unwrap_or(name.len()));
    format!("{before}{index}{after}")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::resp::topology::hash_slot;

    #[test]
    fn the_variants_of_any_name_are_in_many_slots() {
        for name in ["orders", "{shop}orders", "}a{b}", "a{b", "{}a"] {
            let slots = (0..KEYS_TO_TRY).map(|index| hash_slot(variant(name, index)));
            assert_eq!(slots.collect::<HashSet<_>>().len(), KEYS_TO_TRY, "{name}");
        }
    }
}
