//! Pairs each switch off the CPU with the switch back on, to weigh the wait between them.

use super::record::ThreadId;
use super::unwind::Registers;
use crate::arch;
use foldhash::HashMap;
use rprof_model::{Sample, StackId, Wait};
use std::fs::File;
use std::os::unix::fs::FileExt;

struct Open {
    thread: ThreadId,
    /// Its stack is the marker for an unknown wait, until a better one is sure.
    sample: Sample,
    /// A stack read from `/proc`, and when. It is this wait's if the wait outlasts that time.
    glimpse: Option<(i64, StackId)>,
    /// Whether the thread was only presumed to be waiting when sampling began.
    is_presumed: bool,
}

impl Open {
    fn until(&self, end: i64) -> Sample {
        let sample = Sample { weight: end - self.sample.time, ..self.sample };
        match self.glimpse {
            Some((at, stack)) if at <= end => Sample { stack, wait: Some(Wait::Blocked), ..sample },
            _ => sample,
        }
    }
}

#[derive(Default)]
pub struct Waits {
    open: HashMap<i32, Open>,
    /// The stack that the kernel captured as a thread was leaving.
    leaving: HashMap<i32, StackId>,
    stackless: Vec<i32>,
    has_changed: bool,
}

impl Waits {
    pub fn leave_with(&mut self, thread: ThreadId, stack: StackId) {
        self.leaving.insert(thread.tid, stack);
    }

    /// Begins a wait. The `sample` has the marker stack, and no state if the wait is presumed.
    pub fn begin(&mut self, thread: ThreadId, mut sample: Sample) {
        match self.leaving.remove(&thread.tid) {
            Some(stack) => sample.stack = stack,
            None if sample.wait != Some(Wait::Preempted) => self.stackless.push(thread.tid),
            None => {}
        }
        self.open
            .insert(thread.tid, Open { thread, sample, glimpse: None, is_presumed: sample.wait.is_none() });
        self.has_changed = true;
    }

    pub fn end(&mut self, thread: ThreadId, time: i64) -> Option<Sample> {
        self.leaving.remove(&thread.tid);
        let open = self.open.remove(&thread.tid)?;
        self.has_changed = true;
        Some(open.until(time)).filter(|sample| sample.weight > 0)
    }

    /// Notes that a thread is running. Tells whether that ends a wait whose end was lost.
    pub fn cancel(&mut self, thread: ThreadId) -> bool {
        let open = self.open.remove(&thread.tid);
        self.has_changed |= open.is_some();
        open.is_some_and(|open| !open.is_presumed)
    }

    /// Notes a sample of a thread. One can still fall between the record of a switch and the switch.
    pub fn cancel_presumed(&mut self, thread: ThreadId) {
        if self.open.get(&thread.tid).is_some_and(|open| open.is_presumed) {
            self.cancel(thread);
        }
    }

    pub fn end_all(&mut self, time: i64) -> Vec<Sample> {
        let ended = self.so_far(time);
        *self = Self { has_changed: true, ..Self::default() };
        ended
    }

    fn so_far(&self, time: i64) -> Vec<Sample> {
        let mut waits: Vec<_> =
            self.open.values().map(|open| open.until(time)).filter(|s| s.weight > 0).collect();
        waits.sort_by_key(|wait| (wait.time, wait.task));
        waits
    }

    /// The waits that are still open, unless they are those of the last call.
    pub fn changes(&mut self, time: i64) -> Option<Vec<Sample>> {
        let is_unsure = self.open.values().any(|open| open.glimpse.is_some_and(|(at, _)| at > time));
        std::mem::replace(&mut self.has_changed, is_unsure).then(|| self.so_far(time))
    }

    /// The waiting threads that have no stack and have not been looked at.
    pub fn take_stackless(&mut self) -> Vec<ThreadId> {
        self.stackless.sort_unstable();
        self.stackless.dedup();
        self.stackless.drain(..).filter_map(|tid| self.open.get(&tid)).map(|open| open.thread).collect()
    }

    pub fn glimpsed(&mut self, thread: ThreadId, time: i64, stack: StackId) {
        if let Some(open) = self.open.get_mut(&thread.tid) {
            open.glimpse = Some((time, stack));
        }
    }
}

/// Reads the stack of a blocked thread into `bytes`, without stopping or waking it. The kernel
/// tells only its stack pointer and program counter, and only to those who may trace it.
pub fn glimpse(ThreadId { pid, tid }: ThreadId, bytes: &mut [u8]) -> Option<(Registers, usize)> {
    let call = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok()?;
    let mut words =
        call.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (program_counter, stack_pointer) = (words.next()??, words.next()?.filter(|&address| address != 0)?);
    let length =
        File::open(format!("/proc/{pid}/task/{tid}/mem")).ok()?.read_at(bytes, stack_pointer).ok()?;
    Some((Registers::new(arch::NATIVE, program_counter, stack_pointer), length))
}
