//! Owners for futures that share a task, and what they inherit from the code around them.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::future::join_all;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::engine::member::Member;
use crate::engine::release::{PendingRelease, ReleaseMode};
use crate::engine::slot::{Slot, Step};
use crate::engine::state::hold_state::{Level, Stage};
use crate::owner::Owner;

tokio::task_local! {
    static CURRENT: Arc<Scope>;
}

struct Scope {
    owner: Owner,
    /// The code in which the scope was first polled.
    around: Caller,
    /// For a block on an `owned_by` handle: that handle's owner, and its slot, for each member.
    patrons: SmallVec<[(Owner, SlotKey); 1]>,
    /// The slots in which the scope's end has something to do.
    entrusted: Mutex<HashMap<SlotKey, Arc<Slot>>>,
}

/// Tells a slot from all others while it lives.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
struct SlotKey(usize);

impl SlotKey {
    fn of(slot: &Slot) -> Self {
        Self(std::ptr::from_ref(slot).addr())
    }
}

/// On whose behalf a call is made.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    /// The scope that is `owner`, if it is one.
    scope: Option<Arc<Scope>>,
    /// The root of the slot that is called, where that matters.
    slot: Option<SlotKey>,
}

impl Caller {
    /// An owner that inherits nothing.
    pub fn alone(owner: Owner) -> Self {
        Self {
            owner,
            scope: None,
            slot: None,
        }
    }

    fn in_scope(scope: &Arc<Scope>, slot: &Slot) -> Self {
        Self {
            owner: scope.owner,
            scope: Some(scope.clone()),
            slot: Some(SlotKey::of(slot.root())),
        }
    }

    fn current() -> Self {
        let scoped = CURRENT.try_with(|scope| Self {
            scope: Some(scope.clone()),
            ..Self::alone(scope.owner)
        });
        scoped.unwrap_or_else(|_| Self::alone(Owner::of_task()))
    }

    /// The running code, or the owner that a handle names. Inside a block on such a handle, the block
    /// stands in for that owner, which would otherwise wait for the hold that it has lent.
    pub fn of(slot: &Arc<Slot>, named: Option<Owner>) -> Self {
        let key = SlotKey::of(slot.root());
        let current = Self {
            slot: Some(key),
            ..Self::current()
        };
        match named {
            Some(owner)
                if !current
                    .scopes()
                    .any(|scope| scope.patrons.contains(&(owner, key))) =>
            {
                Self::alone(owner)
            }
            _ => current,
        }
    }

    pub fn is_scope(&self) -> bool {
        self.scope.is_some()
    }

    /// Whether `owner` is this caller, or code around it.
    pub fn inherits_from(&self, owner: Owner) -> bool {
        self.lineage().any(|ancestor| ancestor == owner)
    }

    /// This caller and the code around it, innermost first.
    pub fn lineage(&self) -> impl Iterator<Item = Owner> {
        let around = self.scopes().flat_map(|scope| {
            let patrons = scope.patrons.iter();
            let patrons = patrons.filter(|patron| Some(patron.1) == self.slot);
            patrons.map(|patron| patron.0).chain([scope.around.owner])
        });
        std::iter::once(self.owner).chain(around)
    }

    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(self.scope.as_deref(), |scope| scope.around.scope.as_deref())
    }
}

/// A scope that has not ended. Dropping it releases its holds in the background.
pub(crate) struct OpenScope(Arc<Scope>);

/// The way into a scope.
pub(crate) struct Entry(Arc<Scope>);

impl Entry {
    pub fn run<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self.0, future)
    }
}

impl OpenScope {
    /// For a block on these, if any.
    pub(crate) fn new(members: &[Member]) -> Self {
        Self::inside(Caller::current(), members)
    }

    /// One that inherits nothing.
    pub fn apart() -> Self {
        Self::inside(Caller::alone(Owner::new()), &[])
    }

    fn inside(around: Caller, members: &[Member]) -> Self {
        let patron = |it: &Member| Some((it.owner?, SlotKey::of(it.slot.root())));
        Self(Arc::new(Scope {
            owner: Owner::new(),
            around,
            patrons: members.iter().filter_map(patron).collect(),
            entrusted: Mutex::default(),
        }))
    }

    pub(crate) fn caller(&self, slot: &Arc<Slot>) -> Caller {
        Caller::in_scope(&self.0, slot)
    }

    pub fn entry(&self) -> Entry {
        Entry(self.0.clone())
    }

    /// Releases the scope's holds. A release that fails goes on in the background.
    pub fn close(self) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let outcomes = self.take_entrusted().map(|slot| {
                let (pending_release, outcome) =
                    PendingRelease::attended(&slot, ReleaseMode::Brief);
                slot.update(|step| step.close_scope(&self.0, pending_release));
                outcome.wait()
            });
            join_all(outcomes).await;
        })
    }

    fn take_entrusted(&self) -> impl Iterator<Item = Arc<Slot>> + use<> {
        std::mem::take(&mut *self.0.entrusted.lock()).into_values()
    }
}

impl Drop for OpenScope {
    fn drop(&mut self) {
        for slot in self.take_entrusted() {
            slot.update(|step| step.close_scope(&self.0, PendingRelease::unattended()));
        }
    }
}

impl Owner {
    /// Runs `future` as an owner of its own.
    ///
    /// Futures that share a task, as in `join!`, `select!` or the requests of one HTTP connection, share
    /// the owner of the plain calls, and so would not exclude each other. In scopes they do.
    ///
    /// When the future ends or is dropped, the locks that it still holds without a lease are released.
    ///
    /// A scope may re-enter what the code around it holds. The hold is then lent to it until its last
    /// unlock or its end, and the acquisitions of its siblings and of the lender wait meanwhile. A scope
    /// that is spawned inherits nothing.
    ///
    /// ```
    /// use ferrisson::{Client, Owner};
    ///
    /// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
    /// let lock = Client::connect("memory://").await?.get_lock("stock");
    /// let request = || {
    ///     Owner::scope(async {
    ///         lock.lock().await?;
    ///         // The other request is not here.
    ///         lock.unlock().await
    ///     })
    /// };
    /// tokio::try_join!(request(), request())?;
    /// # Ok(()) }
    /// ```
    pub async fn scope<F: Future>(future: F) -> F::Output {
        let scope = OpenScope::new(&[]);
        let value = scope.entry().run(future).await;
        scope.close().await;
        value
    }
}

impl Step<'_> {
    /// Keeps the caller's scope informed of whether its end concerns this slot.
    pub fn entrust_to_scope(&mut self, caller: &Caller) {
        let Some(scope) = &caller.scope else { return };
        // A lease that is not borrowed just runs out, and a scope that lives long may take millions.
        let concerned = self.state.hold_state.as_ref().is_some_and(|hold_state| {
            let borrowed = hold_state
                .levels
                .first()
                .is_some_and(|first| first.owner != caller.owner);
            let mut levels = hold_state.held_levels();
            levels.any(|level| {
                level.plain && level.owner == caller.owner && (level.renewed || borrowed)
            })
        });
        let mut entrusted = scope.entrusted.lock();
        if concerned {
            entrusted.insert(SlotKey::of(self.slot), self.slot.clone());
        } else if !self.has_lost_hold(caller.owner) {
            entrusted.remove(&SlotKey::of(self.slot));
        }
    }

    fn close_scope(&mut self, scope: &Arc<Scope>, pending_release: PendingRelease) {
        let (owner, caller) = (scope.owner, Caller::in_scope(scope, self.slot));
        self.forget_lost_holds(owner);
        let Some(hold_state) = &mut self.state.hold_state else {
            return;
        };
        let below = hold_state
            .levels
            .iter()
            .take_while(|level| level.owner != owner);
        let lender = below
            .filter(|level| level.stage == Stage::Held && caller.inherits_from(level.owner))
            .last()
            .map(|level| level.owner);
        let is_own =
            |level: &Level| level.owner == owner && level.plain && level.stage == Stage::Held;
        let released = hold_state.remove(|level| is_own(level) && level.renewed);
        for leased in hold_state.levels.iter_mut().filter(|level| is_own(level)) {
            leased.owner = lender.unwrap_or(owner);
            // A lender that has borrowed too passes the level on in its turn.
            if let Some(heir) = scope
                .around
                .scopes()
                .find(|scope| Some(scope.owner) == lender)
            {
                heir.entrusted
                    .lock()
                    .insert(SlotKey::of(self.slot), self.slot.clone());
            }
        }
        self.changed = true;
        if released {
            self.settle(pending_release);
        }
    }
}
