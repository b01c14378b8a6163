//! Changes that must be made once, however often they are sent and however late they arrive.
//!
//! A request has a slot, which it keeps until it is [forgotten](Requests::forget), and a serial number. For each client
//! and object, the server keeps the last serial number and result of each slot. So its records grow with the requests
//! that are open together, and not with their total. Past the request's deadline the server refuses it, and only then may
//! its record expire. `lua/shared/requests.lua` is the other side.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::backend::HoldId;
use crate::runtime::clock;

pub(super) struct Requests {
    /// How far the estimate of the server's clock may be off for a first try.
    tolerance: u64,
    state: Mutex<State>,
}

struct State {
    open: HashMap<HoldId, OpenRequest>,
    free_slots: Vec<usize>,
    last_serial: u64,
    /// An instant, and the server's clock at it.
    clock: (Instant, u64),
}

/// Its times are milliseconds on the server's clock.
#[derive(Clone, Copy)]
pub(super) struct OpenRequest {
    slot: usize,
    serial: u64,
    deadline: u64,
    /// When the server is to accept this try.
    window: (u64, u64),
    /// Whether an earlier try may have arrived.
    pub is_repeat: bool,
    /// The permits that it has taken for certain.
    pub taken: u32,
}

impl Requests {
    pub fn new(tolerance: Duration) -> Self {
        // A first guess, which the server corrects if it has to.
        let own_clock = UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            tolerance: millis(tolerance),
            state: Mutex::new(State {
                open: HashMap::new(),
                free_slots: Vec::new(),
                last_serial: 0,
                clock: (clock::now(), millis(own_clock)),
            }),
        }
    }

    /// The terms of the next try. The first opens the request, which may then be repeated for `life`.
    pub fn next_try(&self, id: HoldId, life: Duration) -> OpenRequest {
        let mut state = self.state.lock();
        if let Some(&request) = state.open.get(&id) {
            return OpenRequest {
                window: (0, request.deadline),
                is_repeat: true,
                ..request
            };
        }
        let now = state.clock.1 + millis(clock::now() - state.clock.0);
        state.last_serial += 1;
        let request = OpenRequest {
            slot: state.free_slots.pop().unwrap_or(state.open.len()),
            serial: state.last_serial,
            deadline: now + millis(life),
            window: (now.saturating_sub(self.tolerance), now + self.tolerance),
            is_repeat: false,
            taken: 0,
        };
        state.open.insert(id, request);
        request
    }

    /// `None` if it has certainly changed nothing, or has been forgotten.
    pub fn get(&self, id: HoldId) -> Option<OpenRequest> {
        self.state.lock().open.get(&id).copied()
    }

    pub fn note_taken(&self, id: HoldId, permits: u32) {
        if let Some(request) = self.state.lock().open.get_mut(&id) {
            request.taken = permits;
        }
    }

    /// For a request that will not be sent again.
    pub fn forget(&self, id: HoldId) {
        let mut state = self.state.lock();
        if let Some(request) = state.open.remove(&id) {
            state.free_slots.push(request.slot);
        }
    }

    pub fn set_clock(&self, server_millis: i64) {
        self.state.lock().clock = (clock::now(), server_millis.max(0).unsigned_abs());
    }
}

/// As the script reads it.
impl fmt::Display for OpenRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (earliest, latest) = self.window;
        write!(
            f,
            "{} {} {earliest} {latest} {}",
            self.slot, self.serial, self.deadline
        )
    }
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}
