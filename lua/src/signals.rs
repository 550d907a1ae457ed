//! Signals ask the work to stop, so that it can save what it has and end its children.

use libc::{SIGHUP, SIGINT, SIGPIPE, SIGTERM};
use rprof_model::interrupt;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

/// Outside the prompt, so many Ctrl-Cs end the shell at once. A recording's journal survives that.
const INSISTING: u32 = 4;

static TERMINATION: AtomicI32 = AtomicI32::new(0);
static PRESSES: AtomicU32 = AtomicU32::new(0);
static IS_INTERACTIVE: AtomicBool = AtomicBool::new(false);

pub(crate) fn install() {
    let on_interrupt = || {
        interrupt::raise(termination().unwrap_or(SIGINT));
        if PRESSES.fetch_add(1, SeqCst) + 1 >= INSISTING && !IS_INTERACTIVE.load(SeqCst) {
            signal_hook::low_level::exit(128 + SIGINT);
        }
    };
    // polars and the line editor only listen for SIGINT.
    let on_termination = |signal| {
        move || {
            TERMINATION.store(signal, SeqCst);
            interrupt::raise(signal);
            _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT);
        }
    };
    // SAFETY: the handlers only use atomics and make system calls. `signal` is only used to learn
    // whether nohup has had SIGHUP ignored.
    unsafe {
        _ = signal_hook::low_level::register(SIGINT, on_interrupt);
        _ = signal_hook::low_level::register(SIGTERM, on_termination(SIGTERM));
        _ = signal_hook::low_level::register(SIGPIPE, || interrupt::raise(SIGPIPE));
        // A write past the limit on file size then fails like one to a full disk.
        _ = signal_hook::low_level::register(libc::SIGXFSZ, || ());
        if libc::signal(SIGHUP, libc::SIG_IGN) != libc::SIG_IGN {
            _ = signal_hook::low_level::register(SIGHUP, on_termination(SIGHUP));
        }
    }
}

/// The signal that asked the shell itself to end.
pub fn termination() -> Option<i32> {
    Some(TERMINATION.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Forgets Ctrl-C, before an entry at the prompt.
pub fn begin_entry() {
    IS_INTERACTIVE.store(true, SeqCst);
    interrupt::reset();
}

/// The exit status that a signal calls for.
pub(crate) fn exit_status() -> Option<i32> {
    termination().or(interrupt::received()).map(|signal| 128 + signal)
}
