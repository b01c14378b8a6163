//! What the history says about a queue. Each item is a number that is offered once in a run.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// An offer begins. Unless it is accepted or refused later, its outcome is unknown.
    Offer {
        item: u64,
        delay: Duration,
    },
    Accepted {
        item: u64,
    },
    Refused {
        item: u64,
    },
    /// A call that removes an item begins. Its number is unique in its process.
    Pop {
        call: u64,
    },
    Got {
        call: u64,
        item: u64,
    },
    /// It found the queue empty. Its client had put back by then what earlier calls had left.
    Empty {
        call: u64,
    },
    /// It was dropped, timed out or failed, so its client may have an item to put back.
    Left {
        call: u64,
    },
    /// A client's request for so many items had an unknown outcome.
    Unknown {
        items: u64,
    },
    PutBack {
        items: u64,
    },
    /// The server had this item when it was killed, and came back empty.
    Erased {
        item: u64,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offer { item, delay } => write!(f, "offer {item} {}", delay.as_nanos()),
            Self::Accepted { item } => write!(f, "accepted {item}"),
            Self::Refused { item } => write!(f, "refused {item}"),
            Self::Pop { call } => write!(f, "pop {call}"),
            Self::Got { call, item } => write!(f, "got {call} {item}"),
            Self::Empty { call } => write!(f, "empty {call}"),
            Self::Left { call } => write!(f, "left {call}"),
            Self::Unknown { items } => write!(f, "unknown {items}"),
            Self::PutBack { items } => write!(f, "put-back {items}"),
            Self::Erased { item } => write!(f, "erased {item}"),
        }
    }
}

impl Step {
    pub fn parse(kind: &str, numbers: &[&str]) -> Option<Self> {
        let numbers: Option<Vec<u64>> = numbers.iter().map(|it| it.parse().ok()).collect();
        Some(match (kind, &numbers?[..]) {
            ("offer", &[item, delay]) => Self::Offer {
                item,
                delay: Duration::from_nanos(delay),
            },
            ("accepted", &[item]) => Self::Accepted { item },
            ("refused", &[item]) => Self::Refused { item },
            ("pop", &[call]) => Self::Pop { call },
            ("got", &[call, item]) => Self::Got { call, item },
            ("empty", &[call]) => Self::Empty { call },
            ("left", &[call]) => Self::Left { call },
            ("unknown", &[items]) => Self::Unknown { items },
            ("put-back", &[items]) => Self::PutBack { items },
            ("erased", &[item]) => Self::Erased { item },
            _ => return None,
        })
    }
}
