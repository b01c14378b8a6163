//! Which children of a znode contend for it, in what order, and who waits for whom. The rules are Curator's.

use uuid::Uuid;

use crate::backend::PermitId;

/// What a node asks for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Role {
    Mutex,
    /// It sorts before the read nodes that copy its number.
    Write,
    Read,
    Lease,
}

impl Role {
    const ALL: [Self; 4] = [Self::Mutex, Self::Write, Self::Read, Self::Lease];

    fn mark(self) -> &'static str {
        match self {
            Self::Mutex => "lock-",
            Self::Write => "__WRIT__",
            Self::Read => "__READ__",
            Self::Lease => "lease-",
        }
    }

    /// The name of a new node, to which the server appends a number. The UUID finds it again if the reply is lost.
    pub fn prefix(self, id: Uuid) -> String {
        format!("_c_{id}-{}", self.mark())
    }

    /// The prefix and the whole name of a new node that has the number of `original`, and so its place in the queue.
    pub fn name_beside(self, original: &str) -> (String, String) {
        let prefix = self.prefix(Uuid::new_v4());
        let name = format!("{prefix}{}", number(original).unwrap_or_default());
        (prefix, name)
    }

    fn is_of(self, node: &str) -> bool {
        parse(node).is_some_and(|(_, role)| role == self)
    }

    /// Keeps the children that stand in one line with this role, the earliest first.
    pub fn contenders(self, mut children: Vec<String>) -> Vec<String> {
        let is_side = |role| matches!(role, Self::Write | Self::Read);
        let meets = |other| other == self || is_side(self) && is_side(other);
        children.retain(|node| parse(node).is_some_and(|(_, role)| meets(role)));
        children.sort_by_cached_key(|node| parse(node).map(|(n, role)| (n.to_owned(), role)));
        children
    }

    /// Whom a node waits for that has these contenders ahead of it.
    pub fn blocker(self, ahead: &[String]) -> Option<&String> {
        match self {
            Self::Read => ahead.iter().find(|node| Self::Write.is_of(node)),
            _ => ahead.last(),
        }
    }

    /// The contenders that hold the lock in this role.
    pub fn holders(self, contenders: &[String]) -> Vec<String> {
        let count = match self {
            Self::Read => (self.blocker(contenders)).map_or(contenders.len(), |writer| {
                contenders.partition_point(|node| number(node) <= number(writer))
            }),
            _ => 1,
        };
        let leading = contenders.iter().take(count);
        leading.filter(|node| self.is_of(node)).cloned().collect()
    }

    /// Those that a forced unlock removes: none unless this role is in charge, and with a writer its read nodes.
    pub fn forced(self, contenders: &[String]) -> Vec<String> {
        match contenders.first().filter(|first| self.is_of(first)) {
            Some(writer) if self == Self::Write => {
                let its_own = |node: &&String| number(node) == number(writer);
                contenders.iter().take_while(its_own).cloned().collect()
            }
            Some(_) => self.holders(contenders),
            None => Vec::new(),
        }
    }

    /// How many of a client's `own` waiting nodes will never have to wait for another client.
    pub fn unopposed<'a>(self, own: impl Iterator<Item = &'a str>, contenders: &[String]) -> usize {
        match self {
            // Each writer may leave a read node in its place.
            Self::Write => 0,
            Self::Read => {
                let writer = self.blocker(contenders);
                let is_ahead = |node: &&str| writer.is_none_or(|it| number(node) < number(it));
                own.take_while(is_ahead).count()
            }
            _ => own.zip(contenders).take_while(|(a, b)| a == b).count(),
        }
    }
}

/// The sequence number as the server wrote it: ten digits, or negative once the counter has wrapped.
fn parse(node: &str) -> Option<(&str, Role)> {
    Role::ALL.into_iter().find_map(|role| {
        let (_, number) = node.rsplit_once(role.mark())?;
        let digits = number.strip_prefix('-').unwrap_or(number);
        let fits = number.len() == 10 || digits.len() == 10;
        (fits && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some((number, role))
    })
}

pub(super) fn number(node: &str) -> Option<&str> {
    Some(parse(node)?.0)
}

pub(super) fn prefix_of(node: &str) -> Option<&str> {
    node.strip_suffix(number(node)?)
}

fn uuid_of(node: &str) -> Option<Uuid> {
    let (number, role) = parse(node)?;
    let rest = node.strip_prefix("_c_")?.strip_suffix(number)?;
    let id = rest.strip_suffix(role.mark())?.strip_suffix('-')?;
    Uuid::try_parse(id).ok().filter(|_| id.len() == 36)
}

/// Whether the name is one that Curator or this crate would give a contender.
pub(super) fn is_protected(node: &str) -> bool {
    uuid_of(node).is_some()
}

pub(super) fn lease_prefix(permit: PermitId) -> String {
    Role::Lease.prefix(Uuid::from_u128(permit.0))
}

pub(super) fn permit_of(lease: &str) -> Option<PermitId> {
    Some(PermitId(uuid_of(lease)?.as_u128()))
}

/// Whether the order says nothing any more. At the end of its range the counter repeats itself or wraps.
pub(super) fn is_exhausted(contenders: &[String]) -> bool {
    // Negative numbers sort first, and the greatest last.
    let ends = contenders.first().into_iter().chain(contenders.last());
    ends.filter_map(|node| number(node))
        .any(|number| number.starts_with('-') || number == "2147483647")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(children: &[&str]) -> Vec<String> {
        Role::Mutex.contenders(children.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn only_the_number_decides_and_other_children_do_not_count() {
        let children = [
            "a-lock-0000000010",
            "0",
            "lock-7",
            "z-lock-0000000009",
            "lock-0000000011",
            "lock-00000000001",
        ];
        assert_eq!(
            sorted(&children),
            ["z-lock-0000000009", "a-lock-0000000010", "lock-0000000011"]
        );
    }

    #[test]
    fn numbers_at_or_past_the_wrap_are_refused() {
        for (newcomer, exhausted) in [
            ("lock-2147483646", false),
            ("lock-2147483647", true),
            ("lock--2147483648", true),
            ("lock--000000001", true),
        ] {
            let queue = sorted(&["lock-2147483645", newcomer]);
            assert_eq!(is_exhausted(&queue), exhausted, "{newcomer}");
        }
    }

    #[test]
    fn a_new_node_is_known_by_its_name() {
        for role in Role::ALL {
            let prefix = role.prefix(Uuid::new_v4());
            let node = format!("{prefix}0000000000");
            assert!(is_protected(&node) && !is_protected(&prefix));
            assert_eq!(prefix_of(&node), Some(&*prefix));
        }
        assert!(!is_protected("_c_x-lock-0000000000"));
    }

    /// From words such as `W1 R2`.
    fn sides(line: &str) -> Vec<String> {
        let node = |word: &str| match word.split_at(1) {
            ("W", number) => format!("__WRIT__{number:0>10}"),
            (_, number) => format!("__READ__{number:0>10}"),
        };
        Role::Read.contenders(line.split_whitespace().map(node).collect())
    }

    #[test]
    fn a_writer_waits_for_its_predecessor_and_a_reader_for_the_earliest_writer() {
        let ahead = sides("R1 W2 W3 R4");
        assert_eq!(Role::Write.blocker(&ahead), Some(&ahead[3]));
        assert_eq!(Role::Read.blocker(&ahead), Some(&ahead[1]));
        assert_eq!(Role::Read.blocker(&ahead[..1]), None);
    }

    #[test]
    fn only_the_side_in_charge_is_forced_open() {
        for (line, role, holders, forced) in [
            ("R1 R2 W3 R4", Role::Read, "R1 R2", "R1 R2"),
            ("R1 R2 W3 R4", Role::Write, "", ""),
            ("R1 W1 R2 W3", Role::Read, "R1", ""),
            ("R1 W1 R2 W3", Role::Write, "W1", "W1 R1"),
            ("W1 R2", Role::Read, "", ""),
        ] {
            assert_eq!(role.holders(&sides(line)), sides(holders), "{line}");
            assert_eq!(role.forced(&sides(line)), sides(forced), "{line}");
        }
    }
}
