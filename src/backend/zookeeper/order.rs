//! Which children of a lock's znode contend for it, and in what order. The rules are Curator's.

use uuid::Uuid;

const MARK: &str = "lock-";

/// The name of a new node, to which the server appends a number. The UUID finds it again if the reply is lost.
pub(super) fn new_prefix() -> String {
    format!("_c_{}-{MARK}", Uuid::new_v4())
}

/// The sequence number as the server wrote it: ten digits, or negative once the counter has wrapped.
fn number(node: &str) -> Option<&str> {
    let (_, number) = node.rsplit_once(MARK)?;
    let digits = number.strip_prefix('-').unwrap_or(number);
    let fits = number.len() == 10 || digits.len() == 10;
    (fits && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(number)
}

/// Whether the name is one that Curator or this crate would give a contender.
pub(super) fn is_protected(node: &str) -> bool {
    let rest = node.strip_prefix("_c_");
    let parts = rest.and_then(|rest| rest.split_once("-lock-"));
    parts.is_some_and(|(id, tail)| {
        id.len() == 36 && Uuid::try_parse(id).is_ok() && number(node) == Some(tail)
    })
}

/// Keeps the children that have a sequence number, the holder first.
pub(super) fn contenders(mut children: Vec<String>) -> Vec<String> {
    children.retain(|node| number(node).is_some());
    children.sort_by_cached_key(|node| number(node).map(str::to_owned));
    children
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
        contenders(children.iter().map(ToString::to_string).collect())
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
        assert!(is_protected(&(new_prefix() + "0000000000")));
        assert!(!is_protected(&new_prefix()));
        assert!(!is_protected("_c_x-lock-0000000000"));
    }
}
