//! What a test gets: a fixture, clients of it, and the leak check that follows.

use std::ops::Deref;
use std::sync::Arc;
use std::{mem, slice};

use ferrisson::{Client, Config, Error, RLock, RedLock};
use futures_util::future::BoxFuture;
use harness::eventually;
use harness::proxy::Proxy;
use parking_lot::Mutex;

use super::any::{Reachable, Servers};
use super::holder::Holder;
use super::{Kind, LONG, Subject, names_in, usual};

/// The lock of tests that need only one.
pub const NAME: &str = "orders";

/// Changes a client's settings.
pub trait Tune: Fn(Config) -> Config + Send + Sync {}

impl<T: Fn(Config) -> Config + Send + Sync> Tune for T {}

pub struct Env<F: ?Sized> {
    fixture: Arc<F>,
    made: Arc<Mutex<Made>>,
    test: &'static str,
    pub kind: Kind,
}

/// Kept until after the leak check, so that a leak cannot vanish with its client.
#[derive(Default)]
struct Made {
    clients: Vec<Client>,
    proxies: Vec<Proxy>,
    holders: Vec<Holder>,
    remembered_names: usize,
    has_reader: bool,
}

/// Makes a client from one `Config`, or a quorum from several.
pub async fn connect(mut configs: Vec<Config>) -> Result<Client, Error> {
    match configs.len() {
        1 => Client::with_config(configs.remove(0)).await,
        _ => RedLock::with_configs(configs).await,
    }
}

pub(super) fn fullest_lock(client: &Client, name: &str, fences: bool) -> RLock {
    if fences {
        client.get_fenced_lock(name)
    } else {
        client.get_lock(name)
    }
}

pub(super) fn open<'a>(urls: &'a [String], tune: &'a dyn Tune) -> BoxFuture<'a, Client> {
    let config = |url: &String| tune(Config::new(url.as_str()).lock_watchdog_timeout(LONG));
    Box::pin(async move {
        // Connecting is one attempt, which a busy machine can make overrun a short response timeout.
        let mut client;
        eventually!({
            client = connect(urls.iter().map(config).collect()).await;
            !matches!(client, Err(Error::Unavailable { .. }))
        });
        client.expect("the client connects")
    })
}

impl<F: Servers + ?Sized> Env<F> {
    pub(super) fn new(fixture: Arc<F>, test: &'static str, kind: Kind) -> Self {
        Self {
            fixture,
            made: Arc::default(),
            test,
            kind,
        }
    }

    pub async fn client(&self, tune: impl Tune) -> Subject {
        self.client_at(&self.urls(), tune).await
    }

    /// A client that `set_available` cuts off.
    pub async fn fragile_client(&self, tune: impl Tune) -> Subject {
        self.client_at(&self.fragile_urls(), tune).await
    }

    /// A client that stops when the test drops it. The leak check cannot look into it.
    pub async fn loose_client(&self, tune: impl Tune) -> Subject {
        self.subject(self.urls(), Box::new(tune)).await
    }

    /// Not generic over `tune`, which keeps the tests quick to compile.
    async fn subject(&self, urls: Vec<String>, tune: Box<dyn Tune + '_>) -> Subject {
        let kind = match self.kind {
            Kind::Read if mem::replace(&mut self.made.lock().has_reader, true) => Kind::Write,
            kind => kind,
        };
        let aside = match kind {
            Kind::Multi => Some(open(&["memory://".to_owned()], &tune).await),
            _ => None,
        };
        let client = open(&urls, &tune).await;
        Subject {
            client,
            kind,
            aside,
        }
    }

    /// Gives the waiters of a lock the time to reach the server.
    pub async fn settle(&self, lock: &RLock) {
        for _ in 0..3 {
            lock.is_locked().await.unwrap();
        }
    }

    /// A quorum grants at a majority. This waits for the other members.
    pub async fn await_all_members(&self, name: &str) -> Result<(), Error> {
        let urls = self.urls();
        for url in urls.iter().filter(|_| urls.len() > 1) {
            let member = open(slice::from_ref(url), &|config| config).await;
            eventually!(member.get_lock(name).is_locked().await?);
            member.shutdown().await;
        }
        Ok(())
    }

    /// A fenced lock, where there are such.
    pub fn fullest_lock(&self, client: &Subject, name: &str) -> RLock {
        match self.kind {
            Kind::Lock => fullest_lock(client, name, self.fences()),
            _ => client.get_lock(name),
        }
    }

    /// [`NAME`], in a new client.
    pub async fn lock(&self, tune: impl Tune) -> RLock {
        self.client(tune).await.get_lock(NAME)
    }

    /// [`NAME`], in two new clients.
    pub async fn rivals(&self) -> (RLock, RLock) {
        (self.lock(usual).await, self.lock(usual).await)
    }

    pub async fn client_at(&self, urls: &[String], tune: impl Tune) -> Subject {
        let subject = self.subject(urls.to_vec(), Box::new(tune)).await;
        let clients = subject.aside.iter().chain([&subject.client]);
        self.made.lock().clients.extend(clients.cloned());
        subject
    }

    pub(super) fn keep(&self, proxy: &Proxy) {
        self.made.lock().proxies.push(proxy.clone());
    }

    /// A client remembers a lost plain hold until its owner unlocks. This allows for those whose owner never does.
    pub fn allow_remembered_names(&self, count: usize) {
        self.made.lock().remembered_names = count;
    }

    /// Waits until the servers and the clients keep nothing of any lock.
    pub async fn assert_clean(&self) {
        let clients = self.made.lock().clients.clone();
        let allowed = self.made.lock().remembered_names;
        for client in &clients {
            eventually!(
                client.held_locks().is_empty() && names_in(client) <= allowed,
                "left in {client:?}, which holds {:?}",
                client.held_locks()
            );
        }
        let mut left;
        eventually!(
            {
                left = self.leftovers().await;
                left.is_empty()
            },
            "{} left on the server, such as {}",
            left.len(),
            left[0]
        );
    }

    pub(super) fn end(&self) {
        self.made.lock().holders.iter().for_each(Holder::kill);
        self.fixture.stop();
    }
}

impl<F: Reachable + ?Sized> Env<F> {
    /// A client behind a proxy of its own.
    pub async fn proxied(&self, tune: impl Tune) -> (Subject, Proxy) {
        let (proxy, urls) = self.proxy();
        self.keep(&proxy);
        (self.client_at(&urls, tune).await, proxy)
    }

    /// A child process that has taken [`NAME`] as a fenced lock, under a brisk watchdog, and its token (0 if none).
    pub async fn holder_process(&self) -> (Holder, u64) {
        let holder = Holder::spawn(self.test, &self.urls());
        self.made.lock().holders.push(holder.clone());
        let token = holder.next_answer().await.parse().unwrap();
        (holder, token)
    }
}

impl<F: ?Sized> Clone for Env<F> {
    fn clone(&self) -> Self {
        Self {
            fixture: self.fixture.clone(),
            made: self.made.clone(),
            test: self.test,
            kind: self.kind,
        }
    }
}

impl<F: ?Sized> Deref for Env<F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.fixture
    }
}
