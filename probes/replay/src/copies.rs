//! Times the copies into mapped buffers, which are among all the others that glretrace makes.

use crate::log;
use libc::c_void;
use rprof_probe_shared::now;
use rprof_probe_shared::replay::{COPY, Entry};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// So many copies in a row may be left out, as when a map fails.
const LOOK_AHEAD: usize = 4;

/// The pointers that maps have returned, by a hash that only loses the oldest.
static MAPPINGS: [[AtomicUsize; 4]; 4096] = [const { [const { AtomicUsize::new(0) }; _] }; _];
static NEXT: AtomicUsize = AtomicUsize::new(0);

fn bucket(pointer: usize) -> &'static [AtomicUsize; 4] {
    &MAPPINGS[pointer.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52]
}

pub fn note_mapping(pointer: usize) {
    let mut newer = pointer;
    for slot in bucket(pointer) {
        newer = slot.swap(newer, Relaxed);
        if newer == pointer {
            break;
        }
    }
}

fn is_mapping(pointer: usize) -> bool {
    pointer != 0 && bucket(pointer).iter().any(|slot| slot.load(Relaxed) == pointer)
}

/// A copy is the trace's if it has the expected length, at the expected place in a mapping.
pub unsafe extern "C" fn memcpy(to: *mut c_void, from: *const c_void, length: usize) -> *mut c_void {
    let next = NEXT.load(Relaxed);
    let expected = log::get().and_then(|log| {
        let mut coming = log.copies.iter().skip(next).take(LOOK_AHEAD);
        Some((
            log,
            coming.position(|copy| {
                copy.length == length as u64 && is_mapping((to as usize).wrapping_sub(copy.offset as usize))
            })?,
        ))
    });
    // SAFETY: this has the contract of the real one.
    let copy = || unsafe { libc::memcpy(to, from, length) };
    let Some((log, skipped)) = expected else { return copy() };
    NEXT.store(next + skipped + 1, Relaxed);
    let start = now();
    copy();
    log.append(Entry { start, end: now(), function: COPY }, false);
    to
}
