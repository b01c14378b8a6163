//! A test that controls the system's clock and resolver. It starts itself again with `fake_system.c` preloaded.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use tempfile::TempDir;
use tokio::time::timeout;

use crate::outcome::Outcome;
use crate::timing::TEST_LIMIT;

const FOLDER_VARIABLE: &str = "FERRISSON_TEST_SYSTEM";

pub struct FakeSystem(PathBuf);

impl FakeSystem {
    /// The name whose addresses the test chooses.
    pub const HOST: &str = "server.test";

    /// Must be called on the test's own thread.
    pub fn run(test: impl AsyncFnOnce(Self) -> Outcome) {
        let Some(folder) = env::var_os(FOLDER_VARIABLE) else {
            return run_this_test_in_a_child();
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let ended =
            runtime.block_on(async { timeout(TEST_LIMIT, test(Self(folder.into()))).await });
        ended.expect("the test ends in time").unwrap();
    }

    /// The machine wakes up after it was suspended for this long in all, while its servers' clocks stood still.
    pub fn suspend(&self, time: Duration) {
        let file = File::create(self.0.join("suspended")).unwrap();
        file.set_len(time.as_secs()).unwrap();
    }

    /// Lookups get these answers in turn, each of which is addresses parted by spaces. With none, they fail.
    pub fn resolve_to(&self, answers: &[&str]) {
        let draft = self.0.join("draft");
        fs::write(&draft, answers.join("\n")).unwrap();
        fs::rename(draft, self.0.join("answers")).unwrap();
    }
}

fn run_this_test_in_a_child() {
    let folder = TempDir::with_prefix("ferrisson-system-").unwrap();
    let library = folder.path().join("fake_system.so");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/fake_system.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
    assert!(compiler.arg(source).arg("-ldl").status().unwrap().success());

    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact"])
        .env("LD_PRELOAD", library)
        .env(FOLDER_VARIABLE, folder.path())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
