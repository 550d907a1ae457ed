//! The functions of libc that the probe stands in front of: to time new threads, to keep its
//! signal from being blocked or taken over, and to learn of unloaded libraries.
//!
//! Each has the contract of the function that it replaces, and passes its arguments on to it.

use crate::{SIGNAL, mailbox, maps, thread};
use libc::{c_int, c_void, pthread_attr_t, pthread_t, sighandler_t, sigset_t};

type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// libc's own functions.
pub mod real {
    use super::*;
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    macro_rules! next {
        ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
            $(pub fn $name() -> unsafe extern "C" fn($($argument),*) -> $result {
                static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                // SAFETY: libc has a function of this name and type.
                unsafe {
                    if FOUND.load(Relaxed).is_null() {
                        FOUND.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
                    }
                    std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($argument),*) -> $result>(FOUND.load(Relaxed))
                }
            })*

            /// Finds them all now, since a first call may come from a signal handler.
            pub fn find_all() {
                $($name();)*
            }
        };
    }

    next! {
        pthread_create(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
        pthread_sigmask(c_int, *const sigset_t, *mut sigset_t) -> c_int;
        sigprocmask(c_int, *const sigset_t, *mut sigset_t) -> c_int;
        sigaction(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
        signal(c_int, sighandler_t) -> sighandler_t;
        dlclose(*mut c_void) -> c_int;
    }
}

struct Start {
    routine: Routine,
    argument: *mut c_void,
    parent: (i32, i32),
}

#[inline(never)]
extern "C" fn prepare_thread(start: *mut c_void) -> Prepared {
    // SAFETY: `pthread_create` passed a box.
    let start = unsafe { Box::from_raw(start.cast::<Start>()) };
    thread::start(Some(start.parent));
    Prepared(start.routine, start.argument)
}

#[repr(C)]
struct Prepared(Routine, *mut c_void);

/// It ends in a tail call, so it is in none of the thread's stacks, and `pthread_exit` does not
/// unwind through it.
unsafe extern "C" fn run_thread(start: *mut c_void) -> *mut c_void {
    let Prepared(routine, argument) = prepare_thread(start);
    // SAFETY: the program gave this routine this argument.
    unsafe { routine(argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    crate::start();
    // SAFETY: see the module. The box goes to the new thread, or is freed if there is none.
    unsafe {
        if mailbox().is_none() {
            return real::pthread_create()(id, attributes, routine, argument);
        }
        let start =
            Box::into_raw(Box::new(Start { routine, argument, parent: rprof_probe_shared::identity() }));
        let failure = real::pthread_create()(id, attributes, run_thread, start.cast());
        if failure != 0 {
            drop(Box::from_raw(start));
        }
        failure
    }
}

fn is_ours(signal: c_int) -> bool {
    signal == SIGNAL && mailbox().is_some()
}

type SetMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

unsafe fn set_mask_but_ours(
    set_mask: SetMask,
    how: c_int,
    set: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: see the module.
    unsafe {
        let Some(mut set) = set.as_ref().copied().filter(|_| is_ours(SIGNAL)) else {
            return set_mask(how, set, old);
        };
        libc::sigdelset(&mut set, SIGNAL);
        set_mask(how, &set, old)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: see the module.
    unsafe { set_mask_but_ours(real::pthread_sigmask(), how, set, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: see the module.
    unsafe { set_mask_but_ours(real::sigprocmask(), how, set, old) }
}

/// Daemons reset every signal, and the default for ours would kill them.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    action: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: see the module.
    unsafe { real::sigaction()(signal, if is_ours(signal) { std::ptr::null() } else { action }, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: see the module.
    if is_ours(signal) { libc::SIG_DFL } else { unsafe { real::signal()(signal, handler) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    // SAFETY: see the module.
    maps::while_unloading(|| unsafe { real::dlclose()(library) })
}
