//! The shell's side of the log that the replay probe writes.

use crate::probes::{self, SharedMemory};
use crate::process::Command;
use rprof_model::Result;
use rprof_probe_shared::replay::{self, Entry, ExpectedCopy, Function, Header, offsets};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// What the probe is to do.
#[derive(Default)]
pub struct Setup<'a> {
    /// The names and flags of the functions to time.
    pub functions: &'a [(&'a str, u32)],
    pub copies: &'a [ExpectedCopy],
    pub capacity: usize,
    pub frame_limit: Option<usize>,
    pub is_under_tracer: bool,
}

pub struct CallLog {
    memory: SharedMemory,
    /// Where the entries start, and how many fit. The probe could write over the header's.
    entries: (usize, usize),
}

impl CallLog {
    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let [copies, entries, size] = offsets(setup.copies.len(), setup.capacity);
        let memory = SharedMemory::new(size)?;
        // SAFETY: the memory has this layout, starts as zeroes, and is not yet shared.
        let header: &mut Header = unsafe {
            memory
                .start()
                .add(copies)
                .cast::<ExpectedCopy>()
                .copy_from(setup.copies.as_ptr(), setup.copies.len());
            &mut *memory.start().cast()
        };
        (header.copies, header.capacity, header.is_under_tracer) =
            (setup.copies.len(), setup.capacity, setup.is_under_tracer.into());
        header.frame_limit = setup.frame_limit.map_or(u64::MAX, |limit| limit as u64).into();
        for (Function { name, flags }, wanted) in header.functions.iter_mut().zip(setup.functions) {
            name.iter_mut().take(63).zip(wanted.0.bytes()).for_each(|(to, from)| *to = from);
            *flags = wanted.1;
        }
        Ok(Self { memory, entries: (entries, setup.capacity) })
    }

    fn header(&self) -> &Header {
        // SAFETY: the memory starts with a header, of which the probe changes only the atomics.
        unsafe { &*self.memory.start().cast() }
    }

    /// The command, set up to load the probe.
    pub fn instrument(&self, command: &Command) -> Result<Command> {
        probes::REPLAY.instrument(command, replay::VARIABLE, &self.memory)
    }

    /// The calls that have returned.
    pub fn count(&self) -> usize {
        self.header().count.load(Acquire) as usize
    }

    pub fn frames(&self) -> usize {
        self.header().frames.load(Relaxed) as usize
    }

    pub fn has_reached_limit(&self) -> bool {
        self.header().has_reached_limit.load(Relaxed) != 0
    }

    /// Has the program exit before it ends another frame.
    pub fn end_at_next_frame(&self) {
        self.header().frame_limit.store(0, Relaxed);
    }

    /// The calls. The program has to have ended.
    pub fn entries(&self) -> &[Entry] {
        let (start, capacity) = self.entries;
        // SAFETY: so many entries fit from there, and any bytes are a valid one.
        unsafe {
            std::slice::from_raw_parts(self.memory.start().add(start).cast(), self.count().min(capacity))
        }
    }
}
