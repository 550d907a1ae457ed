//! The start of the process with its `RPROF` flags, its forks, and its exit.

use crate::registry::{self, Registry};
use crate::{counter, report, thread};
use rprof_probe_shared::arena::{self, Arena};
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, OnceLock};

const HELP: &str = "\
rprof: RPROF takes these flags, with commas between them:
  disable         measure nothing
  disable-report  print no report at exit
  report          print it under rprof-shell too
  output=FILE     append it to FILE, and not to standard error
  suspended       start as if rprof_suspend() had been called";

struct Process {
    arena: &'static Arena,
    reports: bool,
    output: Option<String>,
}

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();

/// Starts before the first timer, so that a shell can attach to a program that has run none yet.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        arena();
    }
    on_load
};

thread_local! {
    /// Held across a fork, so that no other thread leaves the child a locked registry.
    static HELD: Cell<Option<std::mem::ManuallyDrop<MutexGuard<'static, Registry>>>> = const { Cell::new(None) };
}

/// None if nothing is to be measured.
#[inline]
pub fn arena() -> Option<&'static Arena> {
    if cfg!(feature = "disable") {
        return None;
    }
    PROCESS.get_or_init(start).as_ref().map(|process| process.arena)
}

fn tell(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

#[cold]
fn start() -> Option<Process> {
    // SAFETY: it takes nothing but a number.
    // A setuid program must not write where its caller says.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return None;
    }
    let (flags, mut reports, mut output) = (std::env::var("RPROF").unwrap_or_default(), None, None);
    for flag in flags.split(',').map(str::trim).filter(|flag| !flag.is_empty()) {
        match flag.to_lowercase().replace('_', "-").as_str() {
            "disable" => return None,
            "disable-report" => reports = Some(false),
            "report" => reports = Some(true),
            "suspended" => registry::lock().suspensions.push(None),
            "help" => tell(HELP),
            lower if lower.starts_with("output=") => {
                output = flag.split_once('=').map(|(_, file)| file.into())
            }
            _ => tell(&format!("rprof: unknown flag '{flag}' in RPROF\n{HELP}")),
        }
    }
    let (arena, is_recorded) = arena::of_process()?;
    // SAFETY: the callbacks are ours for the life of the process.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
        libc::atexit(at_exit);
    }
    Some(Process { arena, reports: reports.unwrap_or(!is_recorded || output.is_some()), output })
}

extern "C" fn before_fork() {
    HELD.set(Some(std::mem::ManuallyDrop::new(registry::lock())));
}

extern "C" fn in_parent() {
    HELD.take().map(std::mem::ManuallyDrop::into_inner);
}

extern "C" fn in_child() {
    if let Some(mut registry) = HELD.take().map(std::mem::ManuallyDrop::into_inner) {
        registry.complaints.clear();
        for edge in &registry.edges {
            edge.tally.iter().for_each(|figure| figure.store(0, Relaxed));
            edge.overflow.store(0, Relaxed);
        }
    }
    counter::forget();
    thread::restart();
}

extern "C" fn at_exit() {
    thread::finish();
    let Some(Some(Process { reports: true, output, .. })) = PROCESS.get() else { return };
    let text = report::report(None);
    let append =
        |file| std::fs::File::options().append(true).create(true).open(file)?.write_all(text.as_bytes());
    match output.as_ref().filter(|_| !text.is_empty()).map(|file| (file, append(file))) {
        Some((_, Ok(()))) => return,
        Some((file, Err(cause))) => tell(&format!("rprof: cannot write {file}: {cause}")),
        None => {}
    }
    _ = std::io::stderr().write_all(text.as_bytes());
}
