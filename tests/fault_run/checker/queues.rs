//! The rule for queues: no item arrives twice, and each accepted one arrives unless a recorded event could have taken it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Breach, Verdict};
use crate::client::TAKERS;
use crate::history::{Event, Record};
use crate::pace::LONGEST_LAG;
use crate::queue_steps::Step;

/// Why an item is missing.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Excuse {
    UnknownPop,
    KilledClient,
    Erased,
}

#[derive(Debug, Default)]
pub struct Figures {
    /// The items that arrived.
    pub items: usize,
    /// Those of them that came through a delayed queue.
    pub delayed: usize,
    pub put_back: usize,
    /// One for each item that is missing.
    pub excuses: BTreeMap<Excuse, usize>,
}

type Span = RangeInclusive<Duration>;

#[derive(Debug, Default)]
struct Item {
    offered: Option<Duration>,
    delay: Duration,
    accepted: Option<Duration>,
    is_refused: bool,
    is_erased: bool,
    arrivals: Vec<Duration>,
}

#[derive(Default)]
struct Queue {
    items: BTreeMap<u64, Item>,
    /// The calls that have got no item, by process and number: when each began, and when it was left.
    pops: HashMap<(u32, u64), (Duration, Option<Duration>)>,
    /// The calls that found it empty, with their processes.
    empty: Vec<(u32, Span)>,
    /// An instant for each item.
    unknown: Vec<Duration>,
    put_back: usize,
}

/// Events that each excuse one item. The number tells those of one instant apart.
struct Chances(BTreeMap<(Duration, usize), Excuse>);

impl Chances {
    fn new(events: impl Iterator<Item = (Duration, Excuse)>) -> Self {
        let numbered = events.enumerate();
        Self(numbered.map(|(n, (at, why))| ((at, n), why)).collect())
    }

    /// Uses up the earliest. That leaves the most for the others, if the spans come in the order of their ends.
    fn take(&mut self, within: &Span) -> Option<Excuse> {
        let (&key, _) = self.0.range((*within.start(), 0)..).next()?;
        within.contains(&key.0).then(|| self.0.remove(&key))?
    }
}

impl Queue {
    /// The steps come in the order of their instants.
    fn add(&mut self, at: Duration, process: u32, step: Step) {
        match step {
            Step::Offer { item, delay } => {
                let item = self.item(item);
                (item.offered, item.delay) = (Some(at), delay);
            }
            Step::Accepted { item } => self.item(item).accepted = Some(at),
            Step::Refused { item } => self.item(item).is_refused = true,
            Step::Erased { item } => self.item(item).is_erased = true,
            Step::Pop { call } => drop(self.pops.insert((process, call), (at, None))),
            Step::Got { call, item } => {
                self.pops.remove(&(process, call));
                self.item(item).arrivals.push(at);
            }
            Step::Empty { call } => {
                let pop = self.pops.remove(&(process, call));
                self.empty.extend(pop.map(|it| (process, it.0..=at)));
            }
            Step::Left { call } => {
                let pop = self.pops.entry((process, call));
                pop.and_modify(|it| it.1 = Some(at));
            }
            Step::Unknown { items } => self.unknown.extend((0..items).map(|_| at)),
            Step::PutBack { items } => self.put_back += items as usize,
        }
    }

    fn item(&mut self, number: u64) -> &mut Item {
        self.items.entry(number).or_default()
    }

    /// What can have taken one item each. `killed` has the last instant of each such client.
    fn chances_of_loss(&self, killed: &HashMap<u32, Duration>) -> Chances {
        let last_empty: HashMap<u32, Duration> =
            (self.empty.iter().map(|(by, call)| (*by, *call.start()))).collect();
        let with_client = killed.iter().flat_map(|(process, at)| {
            let last_empty = last_empty.get(process);
            let pops = self.pops.iter().filter(move |((by, _), (_, left))| {
                by == process && (left.is_none() || left.as_ref() >= last_empty)
            });
            pops.take(TAKERS).map(|_| (*at, Excuse::KilledClient))
        });
        let unknown = self.unknown.iter().map(|&at| (at, Excuse::UnknownPop));
        Chances::new(unknown.chain(with_client))
    }

    /// When a client can have lost an item that never arrived. A request can reach the server late, and an item can return
    /// to a queue that was empty.
    fn time_of_loss(&self, offered: Duration, due: Duration) -> Span {
        let ended = self.empty.partition_point(|(_, call)| *call.end() <= due);
        let empty = self.empty[ended..].iter().find(|it| *it.1.start() > due);
        let end = empty.map_or(Duration::MAX, |(_, call)| *call.end() + LONGEST_LAG);
        offered.saturating_sub(LONGEST_LAG)..=end
    }
}

impl Verdict {
    pub(super) fn queues(&mut self, history: &[Record]) {
        let (mut steps, mut survivors) = (Vec::new(), BTreeSet::new());
        let mut killed = HashMap::<u32, Duration>::new();
        for Record { at, process, event } in history {
            let last = killed.entry(*process).or_default();
            *last = (*last).max(*at);
            match event {
                Event::Queue { name, step } => steps.push((*at, *process, &**name, *step)),
                Event::Calm { survivor } => drop(survivors.insert(*survivor)),
                _ => {}
            }
        }
        killed.retain(|process, _| !survivors.contains(process));
        steps.sort_by_key(|(at, ..)| *at);
        let mut queues = BTreeMap::<&str, Queue>::new();
        for (at, process, name, step) in steps {
            queues.entry(name).or_default().add(at, process, step);
        }
        for (name, queue) in &queues {
            self.queues.put_back += queue.put_back;
            self.arrived_items(name, queue);
            self.missing_items(name, queue, &killed);
        }
    }

    fn arrived_items(&mut self, name: &str, queue: &Queue) {
        for (number, item) in queue.items.iter().filter(|it| !it.1.arrivals.is_empty()) {
            self.queues.items += 1;
            self.queues.delayed += usize::from(!item.delay.is_zero());
            let evidence = || format!("item {number} of {name}: {item:?}");
            if item.offered.is_none() || item.is_refused {
                self.report(Breach::ItemMade, evidence());
            } else if item.arrivals.len() > 1 {
                self.report(Breach::ItemRepeated, evidence());
            }
        }
    }

    fn missing_items(&mut self, name: &str, queue: &Queue, killed: &HashMap<u32, Duration>) {
        let mut missing = Vec::from_iter(queue.items.iter().filter_map(|(number, item)| {
            let accepted = item.accepted.filter(|_| item.arrivals.is_empty())?;
            let time = queue.time_of_loss(item.offered?, accepted + item.delay);
            Some((time, number, item))
        }));
        missing.sort_by_key(|(time, ..)| *time.end());
        let mut chances = queue.chances_of_loss(killed);
        for (time, number, item) in missing {
            let excuse = if item.is_erased {
                Some(Excuse::Erased)
            } else {
                chances.take(&time)
            };
            match excuse {
                Some(excuse) => *self.queues.excuses.entry(excuse).or_default() += 1,
                None => self.report(
                    Breach::ItemLost,
                    format!("item {number} of {name}: {item:?}"),
                ),
            }
        }
    }
}
