//! The owners that are in a plain acquisition of one lock. There is seldom more than one.

use std::collections::HashSet;

use crate::owner::Owner;

#[derive(Default)]
pub(crate) struct Acquirers {
    one: Option<Owner>,
    #[expect(clippy::box_collection, reason = "every slot pays for the size")]
    others: Option<Box<HashSet<Owner>>>,
}

impl Acquirers {
    pub fn is_empty(&self) -> bool {
        self.one.is_none() && self.others.is_none()
    }

    /// False if it is there already.
    pub fn insert(&mut self, owner: Owner) -> bool {
        match (self.one, &self.others) {
            (Some(one), _) if one == owner => false,
            (None, None) => self.one.replace(owner).is_none(),
            _ => self.others.get_or_insert_default().insert(owner),
        }
    }

    pub fn remove(&mut self, owner: Owner) {
        if self.one.take_if(|one| *one == owner).is_none() {
            (self.others).take_if(|others| others.remove(&owner) && others.is_empty());
        }
    }
}
