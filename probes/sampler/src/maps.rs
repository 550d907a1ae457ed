//! Sends the process's mappings whenever the loader's list of libraries has changed. The shell
//! could read them itself, but a short-lived process is gone by then.

use crate::{mailbox, message};
use libc::c_void;
use rprof_probe_shared::sampler::Kind;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct Library {
    _bias_name_and_dynamic: [usize; 3],
    next: AtomicPtr<Library>,
}

/// The start of the loader's `struct r_debug`.
#[repr(C)]
struct Loader {
    _version: i32,
    first: AtomicPtr<Library>,
    _breakpoint: *const c_void,
    /// Zero unless the list is being changed.
    state: AtomicU32,
}

unsafe extern "C" {
    static _r_debug: Loader;
}

/// The end of the list when the mappings were last sent, or null to send them again.
static LAST: AtomicPtr<Library> = AtomicPtr::new(null_mut());
/// The threads that are unloading a library. The list is not followed meanwhile.
static UNLOADING: AtomicU32 = AtomicU32::new(0);

pub fn while_unloading<T>(unload: impl FnOnce() -> T) -> T {
    UNLOADING.fetch_add(1, SeqCst);
    let result = unload();
    LAST.store(null_mut(), SeqCst);
    UNLOADING.fetch_sub(1, SeqCst);
    result
}

pub fn send_if_changed() {
    // SAFETY: an entry is freed only by an unload, which forgets it, or by a failed load, which
    // leaves it in the heap. Then a wrong `next` only has the mappings sent again.
    let is_current =
        || unsafe { LAST.load(SeqCst).as_ref() }.is_some_and(|last| last.next.load(SeqCst).is_null());
    if UNLOADING.load(SeqCst) == 0 && !is_current() {
        send();
    }
}

pub fn send() {
    let Some(mailbox) = mailbox() else { return };
    let last = end_of_list();
    // SAFETY: raw system calls on our own descriptor and buffer. libc's wrappers are not used
    // because they would let the thread be cancelled here.
    unsafe {
        let fd = libc::syscall(
            libc::SYS_openat,
            libc::AT_FDCWD,
            c"/proc/thread-self/maps".as_ptr(),
            libc::O_CLOEXEC,
        );
        let (mut is_whole, mut is_at_end) = (fd >= 0, false);
        while is_whole && !is_at_end {
            is_whole = mailbox.send(&message(Kind::Maps), |data| {
                let mut length = 0;
                while length < data.len() && !is_at_end {
                    let got =
                        libc::syscall(libc::SYS_read, fd, data.as_mut_ptr().add(length), data.len() - length);
                    is_at_end = got <= 0;
                    length += got.max(0) as usize;
                }
                length
            });
        }
        libc::syscall(libc::SYS_close, fd);
        if is_whole && mailbox.send(&message(Kind::EndOfMaps), |_| 0) {
            LAST.store(last, SeqCst);
        }
    }
}

/// Null while the list is being changed.
fn end_of_list() -> *mut Library {
    // SAFETY: the loader keeps the list valid for debuggers while its state is zero.
    unsafe {
        let (mut last, mut next) = (null_mut(), _r_debug.first.load(SeqCst));
        while let Some(library) = next.as_ref() {
            if _r_debug.state.load(SeqCst) != 0 || UNLOADING.load(SeqCst) != 0 {
                return null_mut();
            }
            (last, next) = (next, library.next.load(SeqCst));
        }
        last
    }
}
