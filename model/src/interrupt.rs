//! The signal that asked the shell to stop, for long jobs to poll.

use crate::{Error, Result};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

static PENDING: AtomicI32 = AtomicI32::new(0);
static ABSORBED: AtomicI32 = AtomicI32::new(0);

/// Notes a signal. Safe to call from a signal handler.
pub fn raise(signal: i32) {
    PENDING.store(signal, SeqCst);
}

/// Fails if a signal is waiting to be acted on.
pub fn check() -> Result<()> {
    match PENDING.load(SeqCst) {
        0 => Ok(()),
        _ => Err(Error::interrupted()),
    }
}

/// Takes the signal as the end of a recording, so that the script can still report on it.
pub fn absorb() {
    match PENDING.swap(0, SeqCst) {
        0 => {}
        signal => ABSORBED.store(signal, SeqCst),
    }
}

/// Fails if any signal came, absorbed or not: a loop of recordings must not start the next.
pub fn check_before_starting() -> Result<()> {
    received().map_or(Ok(()), |_| Err(Error::interrupted()))
}

/// The last signal since [`reset`].
pub fn received() -> Option<i32> {
    [&PENDING, &ABSORBED].into_iter().map(|slot| slot.load(SeqCst)).find(|&signal| signal != 0)
}

/// Forgets every signal, before the next prompt entry.
pub fn reset() {
    PENDING.store(0, SeqCst);
    ABSORBED.store(0, SeqCst);
}
