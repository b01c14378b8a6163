//! Cutting servers off from each other, through a library that is preloaded into them: `network.c`.

use std::env;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::process::Command;

use tempfile::TempDir;

use crate::Result;

const PORTS: usize = 1 << 16;
/// The table has a process id for each port, and then a side.
const SIDES_START: usize = PORTS * size_of::<i32>();

pub struct Network {
    table: File,
    _folder: TempDir,
}

impl Network {
    /// Applies to every process that is started from now on.
    ///
    /// # Safety
    ///
    /// It changes the environment, so there must be no other thread.
    pub unsafe fn install() -> Result<Self> {
        let folder = TempDir::with_prefix("ferrisson-network-")?;
        let [source, library, path] =
            ["network.c", "network.so", "table"].map(|name| folder.path().join(name));
        fs::write(&source, include_str!("network.c"))?;
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-O1", "-U_FORTIFY_SOURCE", "-o"]);
        if !compiler
            .args([&library, &source])
            .arg("-ldl")
            .status()?
            .success()
        {
            return Err("network.c does not compile".into());
        }
        let table = File::create_new(&path)?;
        table.set_len((SIDES_START + PORTS) as u64)?;
        // SAFETY: by this function's contract.
        unsafe {
            env::set_var("FERRISSON_NETWORK_TABLE", path);
            env::set_var("LD_PRELOAD", library);
        }
        Ok(Self {
            table,
            _folder: folder,
        })
    }

    /// Lets nothing pass between the two groups while `meanwhile` runs. Other servers still reach both.
    pub fn separate<T>(&self, groups: [&[SocketAddr]; 2], meanwhile: impl FnOnce() -> T) -> T {
        let ports = groups.map(|group| self.ports_of(group));
        self.set_side(&ports[0], 1);
        self.set_side(&ports[1], 2);
        let outcome = meanwhile();
        self.set_side(&ports.concat(), 0);
        outcome
    }

    /// Those on which they talk among themselves too.
    fn ports_of(&self, servers: &[SocketAddr]) -> Vec<usize> {
        let mut bytes = vec![0; SIDES_START];
        self.table
            .read_exact_at(&mut bytes, 0)
            .expect("the table can be read");
        let listeners: &[[u8; 4]] = bytes.as_chunks().0;
        let processes = Vec::from_iter(servers.iter().map(|it| listeners[usize::from(it.port())]));
        assert!(
            !processes.contains(&[0; 4]),
            "a server has not loaded the library"
        );
        Vec::from_iter((0..PORTS).filter(|&port| processes.contains(&listeners[port])))
    }

    fn set_side(&self, ports: &[usize], side: u8) {
        for port in ports {
            let written = self
                .table
                .write_all_at(&[side], (SIDES_START + port) as u64);
            written.expect("the table can be written");
        }
    }
}
