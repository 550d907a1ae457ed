//! Each thread's timer.

use crate::{SIGNAL, clock, hooks, mailbox, message, send};
use libc::c_void;
use rprof_probe_shared::identity;
use rprof_probe_shared::sampler::{Kind, Message};
use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static KEY: AtomicU32 = AtomicU32::new(0);

/// What the handler knows of its thread. It comes with the signal, since thread-local storage
/// may allocate on first use.
pub struct Thread {
    pub stack: Range<usize>,
    /// The CPU time that samples have accounted for.
    pub sampled_until: Cell<i64>,
    identity: Cell<(i32, i32)>,
    timer: Cell<Option<libc::timer_t>>,
}

pub fn start_in_main() {
    let mut key = 0;
    // SAFETY: `key` is live, and the callbacks are ours for the life of the process.
    unsafe {
        libc::pthread_key_create(&mut key, Some(on_exit));
        KEY.store(key, Relaxed);
        libc::pthread_atfork(None, None, Some(after_fork));
    }
    start(None);
}

/// Starts sampling the calling thread, which `parent` made.
pub fn start(parent: Option<(i32, i32)>) {
    let thread =
        Thread { stack: own_stack(), sampled_until: 0.into(), identity: (0, 0).into(), timer: None.into() };
    let thread: &Thread = Box::leak(Box::new(thread));
    // SAFETY: the key's destructor frees the value.
    unsafe { libc::pthread_setspecific(KEY.load(Relaxed), (&raw const *thread).cast()) };
    thread.arm(parent);
}

fn own_stack() -> Range<usize> {
    // SAFETY: the attributes are used only if the first call filled them.
    unsafe {
        let (mut attributes, mut start, mut size) = (std::mem::zeroed(), null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
        // With no limit on its size, the main thread's "stack" reaches down to the heap.
        let end = start as usize + size;
        end - size.min(1 << 30)..end
    }
}

impl Thread {
    fn arm(&self, parent: Option<(i32, i32)>) {
        let Some(mailbox) = mailbox() else { return };
        self.identity.set(identity());
        if let Some((parent_pid, parent_tid)) = parent {
            send(&Message { parent_pid, parent_tid, ..message(Kind::Fork) });
        }
        self.sampled_until.set(clock(libc::CLOCK_THREAD_CPUTIME_ID));
        let interval = mailbox.interval.load(Relaxed) as i64;
        let interval = libc::timespec { tv_sec: interval / 1_000_000_000, tv_nsec: interval % 1_000_000_000 };
        // SAFETY: zeroes are a valid start for each structure, and `self` outlives the timer.
        unsafe {
            let (mut event, mut timer, mut signals): (libc::sigevent, _, _) = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_notify_thread_id = self.identity.get().1;
            event.sigev_value.sival_ptr = (&raw const *self).cast_mut().cast();
            let exists = libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0;
            self.timer.set(exists.then_some(timer));
            if exists {
                libc::timer_settime(
                    timer,
                    0,
                    &libc::itimerspec { it_interval: interval, it_value: interval },
                    null_mut(),
                );
            }
            libc::sigaddset(&mut signals, SIGNAL);
            hooks::real::pthread_sigmask()(libc::SIG_UNBLOCK, &signals, null_mut());
        }
    }
}

/// A child inherits no timer.
extern "C" fn after_fork() {
    // SAFETY: the value is null, or the live state of this thread.
    if let Some(thread) = unsafe { libc::pthread_getspecific(KEY.load(Relaxed)).cast::<Thread>().as_ref() } {
        thread.arm(Some(thread.identity.get()));
    }
}

extern "C" fn on_exit(thread: *mut c_void) {
    crate::say_goodbye();
    // SAFETY: the value is the box that `start` leaked. A signal that is pending is handled on
    // the return from `timer_delete`, before the box is freed.
    unsafe {
        let thread = thread.cast::<Thread>();
        if let Some(timer) = (*thread).timer.get() {
            libc::timer_delete(timer);
        }
        drop(Box::from_raw(thread));
    }
}
