//! The client processes of a run, their links to the servers, and the faults that hit them.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use std::{env, thread};

use fastrand::Rng;
use harness::process::Process;
use harness::proxy::Proxy;

use crate::history::{Event, Journal};
use crate::pace::{Load, STALL, comes_true, fault_length, millis, percent};
use crate::servers::Route;
use crate::{Result, client, java};

pub const CLIENTS: usize = 3;
/// The number of the client that is never killed.
pub const SPARED: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub enum ClientFault {
    KillClient,
    FreezeClient,
    CutLinks,
    RefuseLinks,
    DelayReplies,
    DropReplies,
    /// What was sent arrives late.
    BlackHole,
    /// What was sent never arrives.
    BlackHoleAndCut,
    /// What was sent on any link arrives after every timeout.
    Stall,
}

impl ClientFault {
    pub const ALL: [Self; 9] = [
        Self::KillClient,
        Self::FreezeClient,
        Self::CutLinks,
        Self::RefuseLinks,
        Self::DelayReplies,
        Self::DropReplies,
        Self::BlackHole,
        Self::BlackHoleAndCut,
        Self::Stall,
    ];
}

struct Member {
    process: Process,
    number: u32,
    route: usize,
}

pub struct Fleet<'a> {
    members: Vec<Member>,
    /// With its URL. It reaches the servers directly.
    java: Option<(Process, String)>,
    routes: &'a [Route],
    kind: &'a str,
    load: Load,
    folder: &'a Path,
    journal: &'a Journal,
    /// How many clients have been started. Rust's first is the one that is never killed.
    started: u32,
    started_in_java: u32,
}

impl<'a> Fleet<'a> {
    pub fn new(
        kind: &'a str,
        load: Load,
        routes: &'a [Route],
        folder: &'a Path,
        journal: &'a Journal,
    ) -> Self {
        Self {
            members: Vec::new(),
            java: None,
            routes,
            kind,
            load,
            folder,
            journal,
            started: 0,
            started_in_java: 0,
        }
    }

    /// Starts a Rust client for each route.
    pub fn start(&mut self, rng: &mut Rng) -> Result<()> {
        (0..self.routes.len()).try_for_each(|route| self.spawn(route, rng))
    }

    fn spawn(&mut self, route: usize, rng: &mut Rng) -> Result<()> {
        self.started += 1;
        let number = self.started;
        let mut command = Command::new(env::current_exe()?);
        command
            .args([client::FLAG, self.kind])
            .arg(self.folder)
            .args([number.to_string(), rng.u64(..).to_string()])
            .arg(self.load.pause.as_millis().to_string())
            .arg(self.load.crowd.to_string())
            .args(&self.routes[route].urls)
            .stdin(Stdio::piped())
            .stderr(File::create(self.folder.join(format!("{number}.log")))?);
        self.members.push(Member {
            process: Process::spawn(&mut command)?,
            number,
            route,
        });
        Ok(())
    }

    /// Starts a Java client, in place of any earlier one.
    pub fn start_java(&mut self, url: String, rng: &mut Rng) -> Result<()> {
        (self.java, self.started_in_java) = (None, self.started_in_java + 1);
        let number = java::FIRST_NUMBER + self.started_in_java;
        let mut command = java::command(&url, self.folder, number, rng.u64(..));
        let log = File::create(self.folder.join(format!("{number}.log")))?;
        self.java = Some((
            Process::spawn(command.stdin(Stdio::piped()).stderr(log))?,
            url,
        ));
        Ok(())
    }

    /// False if the fault is left to a Rust client.
    fn inject_in_java(&mut self, fault: ClientFault, rng: &mut Rng) -> Result<bool> {
        let Some((process, url)) = self.java.as_mut().filter(|_| percent(rng, 25)) else {
            return Ok(false);
        };
        if process.has_exited() {
            return Err("the Java client ended by itself".into());
        }
        match fault {
            ClientFault::KillClient => {
                let url = url.clone();
                self.start_java(url, rng)?;
            }
            ClientFault::FreezeClient => {
                process.freeze();
                thread::sleep(fault_length(rng));
                process.thaw();
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Returns when the fault is over.
    pub fn inject(&mut self, fault: ClientFault, rng: &mut Rng) -> Result<()> {
        use ClientFault::*;
        if self.inject_in_java(fault, rng)? {
            return Ok(());
        }
        // The first client is never killed, so it has to recover from every other fault by itself.
        let spared = usize::from(matches!(fault, KillClient));
        let index = rng.usize(spared..self.members.len());
        let victim = &mut self.members[index];
        let number = victim.number;
        if victim.process.has_exited() {
            return Err(format!("client {number} ended by itself").into());
        }
        let (length, links) = match fault {
            Stall => (STALL, Vec::from_iter(&self.routes[victim.route].links)),
            _ => (
                fault_length(rng),
                choose_links(self.routes, victim.route, rng),
            ),
        };
        let description = format!("{fault:?} at client {number} for {length:?}");
        self.journal.record(Event::Fault(description));
        let each = |action: fn(&Proxy)| links.iter().copied().for_each(action);
        match fault {
            KillClient => {
                let route = self.members.remove(index).route;
                return self.spawn(route, rng);
            }
            FreezeClient => victim.process.freeze(),
            CutLinks => each(Proxy::cut),
            RefuseLinks => each(Proxy::refuse),
            DelayReplies => {
                let delay = millis(rng, 5..=400);
                links.iter().for_each(|link| link.delay(delay));
            }
            DropReplies => {
                let spared = rng.usize(..4);
                for _ in 0..10 {
                    links.iter().for_each(|link| link.drop_reply_after(spared));
                    thread::sleep(length / 10);
                }
            }
            BlackHole | BlackHoleAndCut | Stall => each(Proxy::black_hole),
        }
        if !matches!(fault, CutLinks | DropReplies) {
            thread::sleep(length);
        }
        match fault {
            FreezeClient => victim.process.thaw(),
            BlackHoleAndCut => each(Proxy::cut),
            _ => {}
        }
        each(Proxy::heal);
        Ok(())
    }

    /// Ends the faults with a kill, so that there are locks to expire. Gives the number of survivors.
    pub fn calm_down(&mut self) -> Result<usize> {
        self.members.pop();
        self.java = None;
        for member in &mut self.members {
            let survivor = member.number;
            self.journal.record(Event::Calm { survivor });
            writeln!(member.process.child().stdin.as_mut().ok_or("no input")?)?;
        }
        Ok(self.members.len())
    }

    pub fn dismiss(mut self) {
        for member in &mut self.members {
            member.process.child().stdin.take();
        }
        for Member {
            process, number, ..
        } in &mut self.members
        {
            let ended = comes_true(3, || process.has_exited());
            if !(ended && process.child().wait().is_ok_and(|status| status.success())) {
                self.journal
                    .wrong(format!("client {number} did not end well"));
            }
        }
    }
}

/// Some of one client's links, or now and then the same links of all clients.
fn choose_links<'a>(routes: &'a [Route], victim: usize, rng: &mut Rng) -> Vec<&'a Proxy> {
    let count = routes[victim].links.len();
    let wanted = rng.usize(1..=count.max(1));
    let chosen = rng.choose_multiple(0..count, wanted);
    let routes = if percent(rng, 20) {
        routes
    } else {
        &routes[victim..=victim]
    };
    let links_of = |route: &'a Route| chosen.iter().map(|&index| &route.links[index]);
    routes.iter().flat_map(links_of).collect()
}
