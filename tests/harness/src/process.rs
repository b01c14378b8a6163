//! Child processes that end with their handle, and loopback ports for them.

use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

/// A child process that is killed on drop, also while unwinding.
#[derive(Debug)]
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }

    pub fn child(&mut self) -> &mut Child {
        &mut self.0
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Ends the process at once, frozen or not, and waits until it is gone.
    pub fn kill(&mut self) {
        // Both fail only for a process that has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    /// Suspends the process. Its sockets stay open, and silent.
    pub fn freeze(&mut self) {
        self.signal("STOP");
        // One thread receives the signal, and the others run on until that one is scheduled.
        let runs = |thread: std::fs::DirEntry| {
            let status = std::fs::read_to_string(thread.path().join("status"));
            status.is_ok_and(|it| !it.contains("State:\tT") && !it.contains("State:\tZ"))
        };
        crate::redis_server::wait_until("every thread has stopped", || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id()));
            !threads.into_iter().flatten().flatten().any(runs)
        });
    }

    pub fn thaw(&mut self) {
        self.signal("CONT");
    }

    /// For a process that is never dropped: starts another that ends it and removes its folder once this
    /// one has ended, however that happens.
    pub fn undertaker(&self, folder: &Path) -> io::Result<Self> {
        // The shell's input closes with this process.
        let script = r#"trap '' INT TERM HUP; read -r _; kill -KILL "$1"; sleep 1; rm -rf "$2""#;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script, "sh", &self.0.id().to_string()])
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self::spawn(&mut shell)
    }

    fn signal(&mut self, name: &str) {
        // The id of a process that has been waited for may be someone else's by now.
        assert!(!self.has_exited(), "SIG{name} for a process that has ended");
        let script = format!("kill -{name} {}", self.0.id());
        let status = Command::new("sh").args(["-c", &script]).status();
        assert!(status.is_ok_and(|s| s.success()), "`{script}` failed");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback TCP port that stays reserved while its server is down.
///
/// The reservation is a UDP socket of the same number, which every process that uses this type respects.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _reservation: UdpSocket,
}

impl Port {
    /// Below the range from which the system numbers outgoing connections.
    const RANGE: Range<u16> = 12_000..20_000;

    pub fn reserve() -> io::Result<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let span = Self::RANGE.len() as u32;
        let first = std::process::id().wrapping_mul(997) % span;
        for _ in 0..span {
            let offset = (first + NEXT.fetch_add(1, Ordering::Relaxed)) % span;
            let number = Self::RANGE.start + offset as u16;
            let address = (Ipv4Addr::LOCALHOST, number);
            if let Ok(reservation) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                return Ok(Self {
                    number,
                    _reservation: reservation,
                });
            }
        }
        Err(io::Error::new(
            io::ErrorKind::AddrInUse,
            "no free loopback port",
        ))
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}
