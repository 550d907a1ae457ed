//! What any source of samples hands to the converter.

use super::unwind::Registers;
use crate::procfs::{self, Region};
use rprof_model::{Diagnostics, EventId, Wait};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId {
    pub pid: i32,
    pub tid: i32,
}

/// Why a stack was captured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Event {
        id: EventId,
        weight: i64,
    },
    /// The thread is about to leave the CPU.
    Switch,
}

/// A captured stack. The ranges point into the [`Batch`].
#[derive(Clone, Debug)]
pub struct Capture {
    pub thread: ThreadId,
    pub cpu: Option<u32>,
    pub cause: Cause,
    /// The kernel's own frames, innermost first.
    pub kernel: Range<usize>,
    /// The user's return addresses, as far as frame pointers lead.
    pub chain: Range<usize>,
    /// None in a kernel thread.
    pub registers: Option<usize>,
    pub stack: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Record {
    Capture(Capture),
    Map {
        pid: i32,
        region: Box<Region>,
        is_new: bool,
    },
    Name {
        thread: ThreadId,
        name: String,
        is_exec: bool,
    },
    Fork {
        child: ThreadId,
        parent: ThreadId,
    },
    Exit(ThreadId),
    SwitchOut {
        thread: ThreadId,
        cpu: Option<u32>,
        wait: Wait,
    },
    SwitchIn(ThreadId),
    /// Sampling begins or resumes, with some threads perhaps already waiting.
    Start,
    /// Sampling pauses or ends.
    Pause,
}

/// The records of one pass over a source, in any order. Later batches hold later records.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<(i64, Record)>,
    pub addresses: Vec<u64>,
    pub registers: Vec<Registers>,
    pub stacks: Vec<u8>,
    /// What was lost since the batch before.
    pub diagnostics: Diagnostics,
    /// On its way back to the source: for some threads, the address that their outermost frame
    /// ends at, or `None` if a copy that stopped there was not enough.
    pub stack_ends: Vec<(i32, Option<u64>)>,
    /// Every record before this time is in this batch or an earlier one.
    pub horizon: i64,
}

impl Batch {
    pub fn clear(&mut self) {
        self.records.clear();
        self.addresses.clear();
        self.registers.clear();
        self.stacks.clear();
        self.diagnostics.0.clear();
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.records)
            + size_of_val(&*self.addresses)
            + size_of_val(&*self.registers)
            + self.stacks.len()
    }

    pub fn push_registers(&mut self, registers: Registers) -> usize {
        self.registers.push(registers);
        self.registers.len() - 1
    }

    /// Tells of a process that is already running, as if it had just appeared.
    pub fn describe_running(&mut self, time: i64, pid: i32) {
        let mut tids = procfs::threads(pid);
        tids.sort_by_key(|&tid| tid != pid);
        for tid in tids {
            if let Some(name) = procfs::thread_name(pid, tid) {
                self.records
                    .push((time, Record::Name { thread: ThreadId { pid, tid }, name, is_exec: false }));
            }
        }
        for region in procfs::executable_regions(pid) {
            self.records.push((time, Record::Map { pid, region: region.into(), is_new: false }));
        }
    }
}
