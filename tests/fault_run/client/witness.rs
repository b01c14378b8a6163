//! The work that is done under a lock, and the records that it leaves.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use harness::timing::TICK;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::task::yield_now;
use tokio::time::sleep;

use super::places::Place;
use crate::board::{Board, Tally};
use crate::history::{Event, Hold, Journal, now};

pub struct Witness {
    pub journal: Journal,
    pub board: Board,
    /// Set when the faults have ended.
    pub calm: SetOnce<()>,
    /// Those that an error has left closed.
    pub abandoned_latches: Mutex<Vec<String>>,
    serials: AtomicU64,
}

impl Witness {
    pub fn open(folder: &Path, process: u32) -> io::Result<Self> {
        Ok(Self {
            journal: Journal::open(folder, process)?,
            board: Board::open(folder)?,
            calm: SetOnce::new(),
            abandoned_latches: Mutex::default(),
            serials: AtomicU64::new(0),
        })
    }

    pub fn next_serial(&self) -> u64 {
        self.serials.fetch_add(1, Relaxed)
    }

    /// For a grant that nothing can end before `end`.
    pub fn record_until(&self, place: Place, end: Duration) {
        let stay = self.enter(place, None, || now() < end);
        if now() < end {
            stay.record(end);
        }
    }

    /// Call it only after the grant has returned.
    pub fn enter<F: Fn() -> bool>(
        &self,
        place: Place,
        token: Option<u64>,
        is_held: F,
    ) -> Stay<'_, F> {
        let stay = Stay {
            witness: self,
            place,
            serial: self.next_serial(),
            token,
            is_held,
        };
        if stay.look() {
            self.board.add(Tally::Grants);
        }
        stay
    }
}

pub struct Stay<'a, F> {
    witness: &'a Witness,
    place: Place,
    serial: u64,
    pub token: Option<u64>,
    is_held: F,
}

impl<F: Fn() -> bool> Stay<'_, F> {
    /// The clock is read after the grant and before the question, so a hold that is still valid was valid at
    /// that instant, wherever the process is frozen in between.
    pub fn look(&self) -> bool {
        let at = now();
        let held = (self.is_held)();
        if held {
            self.record(at);
        }
        held
    }

    fn record(&self, at: Duration) {
        let hold = Hold {
            serial: self.serial,
            name: self.place.name.clone(),
            mode: self.place.mode,
            token: self.token,
        };
        self.witness.journal.record_at(at, Event::Held(hold));
    }

    /// Reads the register, takes its time, and writes. It writes after a loss too, as a holder that was paused
    /// past its last check does, and only the token protects the register then.
    pub async fn work(&self, time: Duration) {
        let Witness { journal, board, .. } = self.witness;
        let read = self
            .token
            .and_then(|token| board.read(self.place.register, token));
        let end = now() + time;
        yield_now().await;
        while now() < end && self.look() && !self.witness.calm.initialized() {
            sleep((TICK * 2).min(time)).await;
        }
        if let Some((token, read)) = self.token.zip(read)
            && let Some(replaced) = board.write(self.place.register, token)
        {
            let name = self.place.name.clone();
            journal.record(Event::Wrote {
                name,
                read,
                replaced,
            });
        }
        self.look();
    }
}
