//! Subscriptions to patterns. Each pattern has a connection of its own, since the driver does not say which one a message matched.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Subject, Subscriber, Subscription};
use crate::listeners::Callback;
use crate::resp::topology::Layout;

#[derive(Default)]
pub(crate) struct Patterns(Mutex<(Layout, HashMap<String, Weak<PatternSubscriber>>)>);

pub(crate) struct PatternSubscriber(Arc<Subscriber>);

impl Drop for PatternSubscriber {
    /// With no primaries it closes its connections.
    fn drop(&mut self) {
        self.0.follow(Layout::default());
    }
}

impl Patterns {
    /// A new subscriber has the settings of `model`.
    pub(in crate::resp) fn subscribe(
        &self,
        model: &Subscriber,
        pattern: &str,
        callback: Callback,
    ) -> (Subscription, Arc<PatternSubscriber>) {
        let (layout, subscribers) = &mut *self.0.lock();
        subscribers.retain(|_, it| it.strong_count() > 0);
        let entry = subscribers.entry(pattern.to_owned()).or_default();
        let subscriber = entry.upgrade().unwrap_or_else(|| {
            let subscriber = model.with_subject(Subject::Pattern(pattern.to_owned()));
            subscriber.follow(layout.clone());
            Arc::new(PatternSubscriber(subscriber))
        });
        *entry = Arc::downgrade(&subscriber);
        (
            subscriber.0.subscribe(pattern.to_owned(), callback),
            subscriber,
        )
    }

    pub(in crate::resp) fn follow(&self, new_layout: &Layout) {
        let mut patterns = self.0.lock();
        patterns.0 = new_layout.clone();
        let subscribers = Vec::from_iter(patterns.1.values().filter_map(Weak::upgrade));
        drop(patterns);
        (subscribers.iter()).for_each(|it| it.0.follow(new_layout.clone()));
    }
}
