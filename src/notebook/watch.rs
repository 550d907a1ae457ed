//! Runs a notebook again whenever it is saved. Each run is a process, so none sees the last one's state.

use rprof_model::{Context, Result, interrupt};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);

pub fn run(notebook: &Path, words: &[OsString]) -> Result<()> {
    let job = || format!("cannot run {}", notebook.display());
    // An editor may take the file away for a moment while it saves.
    let version = || notebook.metadata().and_then(|status| Ok((status.modified()?, status.len()))).ok();
    loop {
        let seen = version();
        let mut child = Command::new(std::env::current_exe().context(job)?)
            .arg(notebook)
            .args(words)
            .spawn()
            .context(job)?;
        while child.try_wait().context(job)?.is_none() {
            if interrupt::check().is_err() {
                _ = kill_process(Pid::from_child(&child), Signal::TERM);
                child.wait().context(job)?;
            }
            std::thread::sleep(POLL);
        }
        interrupt::check()?;
        eprintln!("ran {}; waiting for it to change", notebook.display());
        while version().is_none_or(|now| Some(now) == seen) {
            std::thread::sleep(POLL);
            interrupt::check()?;
        }
        std::thread::sleep(POLL);
    }
}
