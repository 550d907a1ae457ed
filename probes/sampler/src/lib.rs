//! Samples a program from inside, for machines that refuse perf events. It is preloaded.
//!
//! Each thread has a timer on its own CPU time. The kernel sends that timer's signal on the way
//! back to user code, so it interrupts no system call. The handler copies the registers and the
//! top of the stack to the shell, which unwinds them as it does the kernel's.

mod handler;
mod hooks;
mod maps;
mod thread;

use rprof_probe_shared::sampler::{Kind, Mailbox, Message, VARIABLE};
use rprof_probe_shared::{clock, map_named};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// A real-time signal that no common runtime uses.
const SIGNAL: libc::c_int = 59;

static MAILBOX: AtomicPtr<Mailbox> = AtomicPtr::new(std::ptr::null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = say_goodbye;

extern "C" fn say_goodbye() {
    send(&message(Kind::Exit));
}

/// None where the program is not being recorded.
fn mailbox() -> Option<&'static Mailbox> {
    // SAFETY: the pointer is null, or to a mapping that is never removed.
    unsafe { MAILBOX.load(Relaxed).as_ref() }
}

/// Runs when the probe is loaded, or before that if another library starts a thread first.
extern "C" fn start() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let Some((mapped, _)) = map_named(VARIABLE).filter(|&(_, size)| size == size_of::<Mailbox>()) else {
            return;
        };
        hooks::real::find_all();
        handler::install();
        MAILBOX.store(mapped.cast(), Relaxed);
        send(&message(Kind::Exec));
        maps::send();
        thread::start_in_main();
    });
}

/// A message from this thread, now.
fn message(kind: Kind) -> Message {
    let mut name = [0; 16];
    // SAFETY: a thread's name fits in 16 bytes, and the other calls take nothing.
    let (pid, tid, cpu) = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        (libc::getpid(), libc::syscall(libc::SYS_gettid) as i32, libc::sched_getcpu())
    };
    Message {
        kind: kind as u32,
        pid,
        tid,
        cpu,
        name,
        time: clock(libc::CLOCK_MONOTONIC),
        cpu_time: clock(libc::CLOCK_THREAD_CPUTIME_ID),
        ..Message::default()
    }
}

fn send(message: &Message) {
    mailbox().map(|mailbox| mailbox.send(message, |_| 0));
}
