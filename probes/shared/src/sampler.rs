//! The mailbox of the in-process sampler. Any thread of any process sends, from a signal handler
//! too, and the shell receives. A sender that is killed costs one slot and blocks nobody.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The environment variable that holds the mailbox's path.
pub const VARIABLE: &CStr = c"RPROF_SAMPLER";
/// The most bytes that one message carries.
pub const DATA_SIZE: usize = 64 << 10;
/// Pages are touched only when their slot is first used.
const SLOTS: usize = 2048;

const FREE: u32 = 0;
const WRITING: u32 = 1;
const READY: u32 = 2;

/// What a message tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// A program has started.
    Exec,
    /// A thread or a process was made.
    Fork,
    /// The data is the next piece of `/proc/self/maps`.
    Maps,
    /// That file has been sent in full.
    EndOfMaps,
    /// The data is the top of the stack.
    Sample,
    /// The thread is about to end.
    Exit,
}

impl Kind {
    /// The kind with this number. The program may have written anything there.
    pub fn of(number: u32) -> Option<Self> {
        [Self::Exec, Self::Fork, Self::Maps, Self::EndOfMaps, Self::Sample, Self::Exit]
            .get(number as usize)
            .copied()
    }
}

/// The fixed part of a message.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Message {
    /// A [`Kind`].
    pub kind: u32,
    /// The sender's process.
    pub pid: i32,
    /// The sender's thread.
    pub tid: i32,
    /// For a fork, the process that made it.
    pub parent_pid: i32,
    /// For a fork, the thread that made it.
    pub parent_tid: i32,
    /// The CPU, or -1.
    pub cpu: i32,
    /// Nanoseconds on `CLOCK_MONOTONIC`.
    pub time: i64,
    /// The CPU time since the thread's last sample.
    pub weight: i64,
    /// The thread's CPU clock, which runs on through an exec.
    pub cpu_time: i64,
    /// The thread's name.
    pub name: [u8; 16],
    /// The interrupted instruction.
    pub program_counter: u64,
    /// By DWARF number.
    pub registers: [u64; 32],
}

#[repr(C)]
struct Slot {
    message: Message,
    length: usize,
    data: [u8; DATA_SIZE],
}

/// The shared memory. It starts as zeroes.
#[repr(C)]
pub struct Mailbox {
    /// Nanoseconds of CPU time between samples.
    pub interval: AtomicU64,
    /// Messages that found no free slot.
    pub lost: AtomicU64,
    /// The bytes of stack to copy.
    pub stack_size: AtomicU32,
    /// Zero while the recording is paused.
    pub is_enabled: AtomicU32,
    states: [AtomicU32; SLOTS],
    slots: [UnsafeCell<Slot>; SLOTS],
}

impl Mailbox {
    /// Sends a message, with the data that `fill` writes and gives the length of. Tells whether
    /// there was room. Takes no lock and does not allocate.
    pub fn send(&self, message: &Message, fill: impl FnOnce(&mut [u8; DATA_SIZE]) -> usize) -> bool {
        let claim = |state: &AtomicU32| {
            state.load(Relaxed) == FREE && state.compare_exchange(FREE, WRITING, Acquire, Relaxed).is_ok()
        };
        let Some((state, slot)) = self.states.iter().zip(&self.slots).find(|(state, _)| claim(state)) else {
            self.lost.fetch_add(1, Relaxed);
            return false;
        };
        // SAFETY: the claim makes the slot ours until it is marked ready.
        let slot = unsafe { &mut *slot.get() };
        slot.message = *message;
        slot.length = fill(&mut slot.data);
        state.store(READY, Release);
        true
    }

    /// Takes the messages from before `horizon`, in no order. Only one thread may call this.
    pub fn receive(&self, horizon: i64, mut take: impl FnMut(&Message, &[u8])) {
        for (state, slot) in
            self.states.iter().zip(&self.slots).filter(|(state, _)| state.load(Acquire) == READY)
        {
            // SAFETY: no sender touches a ready slot, and any bytes are a valid one.
            let slot = unsafe { &*slot.get() };
            if slot.message.time < horizon {
                take(&slot.message, &slot.data[..slot.length.min(DATA_SIZE)]);
                state.store(FREE, Release);
            }
        }
    }
}
