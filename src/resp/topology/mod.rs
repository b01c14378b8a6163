//! Which primary has which keys.

pub(super) mod checks;
mod discovery;
mod informants;
pub(super) mod monitor;
pub(super) mod voters;
mod votes;

use std::ops::RangeInclusive;

use crate::config::Address;

const LAST_SLOT: u16 = 16383;

/// Empty until the servers have been asked.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Layout(Vec<(RangeInclusive<u16>, Address)>);

impl Layout {
    pub fn whole(primary: Address) -> Self {
        Self(vec![(0..=LAST_SLOT, primary)])
    }

    pub fn of(mut ranges: Vec<(RangeInclusive<u16>, Address)>) -> Self {
        ranges.sort_by_key(|range| *range.0.start());
        Self(ranges)
    }

    pub fn primary_of(&self, key: impl AsRef<[u8]>) -> Option<&Address> {
        if let [(slots, only)] = &self.0[..]
            && *slots == (0..=LAST_SLOT)
        {
            return Some(only);
        }
        let slot = hash_slot(key);
        let index = self.0.partition_point(|range| *range.0.end() < slot);
        let (slots, primary) = self.0.get(index)?;
        slots.contains(&slot).then_some(primary)
    }

    /// Once for each of their ranges.
    pub fn primaries(&self) -> impl ExactSizeIterator<Item = &Address> {
        self.0.iter().map(|range| &range.1)
    }
}

pub(super) fn hash_slot(key: impl AsRef<[u8]>) -> u16 {
    fred::util::redis_keyslot(key.as_ref())
}

/// A cluster node's advice on where to send a command that it has not run.
#[derive(Debug, PartialEq)]
pub(super) struct Redirection {
    pub to: Address,
    /// Whether the slot is on its way there, so that only this command is to follow.
    pub asking: bool,
}

impl Redirection {
    pub fn parse(message: &str, from: &Address) -> Option<Self> {
        let mut words = message.split(' ');
        let asking = match words.next()? {
            "MOVED" => false,
            "ASK" => true,
            _ => return None,
        };
        let (host, port) = words.nth(1)?.rsplit_once(':')?;
        let to = announced(host, port.parse().ok()?, from);
        Some(Self { to, asking })
    }
}

/// The address of a node. If no host is given, it is that of the server which announced the node.
pub(super) fn announced(host: &str, port: u16, by: &Address) -> Address {
    let host = if matches!(host, "" | "?") {
        &by.host
    } else {
        host
    };
    let host = host.trim_matches(['[', ']']).replace(char::is_control, " ");
    Address { host, port }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(host: &str, port: u16) -> Address {
        let host = host.to_owned();
        Address { host, port }
    }

    #[test]
    fn a_key_belongs_to_the_primary_of_its_slot_or_to_nobody() {
        let slot = hash_slot("orders");
        let before = (0..=slot - 1, at("a", 1));
        let after = (slot + 1..=LAST_SLOT, at("c", 1));
        let gap = Layout::of(vec![after.clone(), before.clone()]);
        assert_eq!(gap.primary_of("orders"), None);
        let full = Layout::of(vec![after, (slot..=slot, at("b", 1)), before]);
        assert_eq!(full.primary_of("x{orders}"), Some(&at("b", 1)));
    }

    #[test]
    fn a_redirection_may_leave_out_its_host_or_have_an_ipv6_one() {
        let from = at("here", 1);
        let parse = |message| Redirection::parse(message, &from).map(|it| (it.to, it.asking));
        assert_eq!(parse("MOVED 7 :2"), Some((at("here", 2), false)));
        assert_eq!(parse("ASK 7 ::1:2"), Some((at("::1", 2), true)));
        assert_eq!(parse("MOVED 7"), None);
    }
}
