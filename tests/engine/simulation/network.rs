//! What happens to each request and wake-up on its way.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

pub(super) struct Network {
    random: Rng,
    /// Of 100 requests, how many meet a fault.
    fault_rate: u8,
    outages: Vec<Outage>,
    is_faulty_now: bool,
}

struct Outage {
    client: usize,
    time: Range<Instant>,
    /// Whether requests time out, where otherwise they are refused at once.
    is_silent: bool,
}

pub(super) enum Fate {
    Refused,
    Lost,
    Arrives {
        delay: Duration,
        /// `None` if the reply is lost.
        reply_delay: Option<Duration>,
        /// How much later the request arrives again.
        repeat: Option<Duration>,
    },
}

/// A time around one of these numbers of milliseconds.
pub(super) fn around(random: &mut Rng, millis: &[u64]) -> Duration {
    let middle = *random.choice(millis).unwrap();
    Duration::from_millis(random.u64(middle / 2..=middle * 3 / 2))
}

impl Network {
    pub fn new(mut random: Rng, clients: usize) -> Self {
        let fault_rate = random.choice([0, 0, 5, 15, 30]).unwrap();
        let outage_count = if fault_rate == 0 { 0 } else { random.u8(..3) };
        let outages = (0..outage_count).map(|_| {
            let start = Instant::now() + around(&mut random, &[10, 200, 5000, 15_000]);
            Outage {
                client: random.usize(..clients),
                time: start..start + around(&mut random, &[100, 4000, 30_000]),
                is_silent: random.bool(),
            }
        });
        Self {
            outages: outages.collect(),
            random,
            fault_rate,
            is_faulty_now: false,
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.fault_rate == 0
    }

    pub fn start_faults(&mut self) {
        self.is_faulty_now = true;
    }

    /// What is on its way still arrives.
    pub fn end_faults(&mut self) {
        self.is_faulty_now = false;
    }

    pub fn fate(&mut self, client: usize) -> Fate {
        if let Some(outage) = self.outage(client) {
            return if outage.is_silent {
                Fate::Lost
            } else {
                Fate::Refused
            };
        }
        let (mut delay, mut reply_delay, mut repeat) = (self.short(), Some(self.short()), None);
        match self.is_hit().then(|| self.random.u8(..6)) {
            Some(0) => return Fate::Refused,
            Some(1) => return Fate::Lost,
            Some(2) => reply_delay = None,
            Some(3) => delay = self.long(),
            Some(4) => reply_delay = Some(self.long()),
            Some(_) => repeat = Some(self.long()),
            None => {}
        }
        Fate::Arrives {
            delay,
            reply_delay,
            repeat,
        }
    }

    /// None is lost, since a backend wakes its listeners whenever they may have missed one.
    pub fn wake_up_delay(&mut self, client: usize) -> Duration {
        match self.outage(client).map(|outage| outage.time.end) {
            Some(end) => end - Instant::now(),
            None if self.is_hit() => self.long(),
            None => self.short(),
        }
    }

    fn outage(&self, client: usize) -> Option<&Outage> {
        let is_on = |it: &&Outage| it.client == client && it.time.contains(&Instant::now());
        (self.outages.iter().find(is_on)).filter(|_| self.is_faulty_now)
    }

    fn is_hit(&mut self) -> bool {
        self.is_faulty_now && self.random.u8(..100) < self.fault_rate
    }

    fn short(&mut self) -> Duration {
        around(&mut self.random, &[0, 0, 1, 3])
    }

    /// Shorter or longer than the response timeout, or than a TTL.
    fn long(&mut self) -> Duration {
        around(&mut self.random, &[20, 300, 3000, 3000, 30_000])
    }
}
