//! Spreads the buyers over processes, each a copy of this program with a client of its own.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use harness::example::{Backend, Result};
use harness::process::Process;

use crate::{BUYERS_PER_PROCESS, buyers};

/// The first argument of a shop's process. The stock's path, the lock's name (or none) and the URLs follow.
pub const FLAG: &str = "--shop";

pub struct Shop {
    process: Process,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Shop {
    /// Returns once the process has connected, and waits for `open`.
    pub fn prepare(backend: &Backend, stock: &Path, lock: Option<&str>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(FLAG)
            .arg(stock)
            .arg(lock.unwrap_or_default())
            .args(&backend.urls);
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let output = process.child().stdout.take().expect("stdout is piped");
        let lines = BufReader::new(output).lines();
        let mut shop = Self { process, lines };
        shop.next_line()?;
        Ok(shop)
    }

    pub fn open(&mut self) -> io::Result<()> {
        let input = self.process.child().stdin.as_mut();
        writeln!(input.expect("stdin is piped"), "open")
    }

    /// Waits until the stock is gone.
    pub fn sold(&mut self) -> Result<u64> {
        Ok(self.next_line()?.parse()?)
    }

    fn next_line(&mut self) -> Result<String> {
        Ok(self.lines.next().ok_or("a buyers' process failed")??)
    }
}

/// The other end of a `Shop`.
pub async fn serve(arguments: &[String]) -> Result<()> {
    let [stock, name, urls @ ..] = arguments else {
        return Err(format!("{FLAG} is for the example's own processes").into());
    };
    let client = Backend::choose(urls.to_vec())?.connect().await?;
    let lock = (!name.is_empty()).then(|| client.get_lock(name));
    println!("ready");
    io::stdin().lines().next().ok_or("the sale is off")??;
    let sold = buyers::shop(BUYERS_PER_PROCESS, Path::new(stock), lock).await?;
    println!("{sold}");
    client.shutdown().await;
    Ok(())
}
