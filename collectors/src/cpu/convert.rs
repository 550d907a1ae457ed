//! Turns a source's records into samples with interned stacks. Raw stack bytes end here.

use super::code::{Code, marker};
use super::modules::Origin;
use super::options::{Sampling, Unwind};
use super::record::{Batch, Capture, Cause, Record, ThreadId};
use super::space::Content;
use super::tasks::Tasks;
use super::unwind::{Reach, Registers, StackCopy, Walk};
use super::waits::{Waits, glimpse};
use crate::arch::{self, Architecture};
use crate::procfs;
use crate::symbols::Backing;
use foldhash::HashMap;
use rprof_model::journal::Chunk;
use rprof_model::{
    Diagnostics, EventId, LocationId, Marker, Sample, StackId, StackInterner, StackTree, Wait,
};

/// How often `/proc` may be asked about a process that runs code we were not told of.
const REREAD_INTERVAL: i64 = 100_000_000;

/// The stacks that stop short of their thread's entry, by cause.
#[derive(Default)]
struct Shortfalls {
    out_of_stack: u64,
    lost: u64,
    unknown_code: u64,
    depth_limit: u64,
    unpaired_waits: u64,
}

/// The user's side of a captured stack.
struct UserStack<'a> {
    registers: &'a Registers,
    bytes: &'a [u8],
    chain: &'a [u64],
    unwind: Unwind,
}

pub struct Converter {
    sampling: Sampling,
    /// The `off-cpu` event, if waits are wanted.
    wait_event: Option<EventId>,
    code: Code,
    tasks: Tasks,
    waits: Waits,
    stacks: StackTree,
    interner: StackInterner,
    frames: Vec<LocationId>,
    samples: Vec<Sample>,
    stack_ends: HashMap<i32, Option<u64>>,
    diagnostics: Diagnostics,
    shortfalls: Shortfalls,
    is_paused: bool,
    pub may_see_every_process: bool,
    journaled_locations: usize,
    journaled_stacks: usize,
    /// The samples made so far.
    pub count: u64,
}

impl Converter {
    pub fn new(sampling: Sampling, wait_event: Option<EventId>, diagnostics: Diagnostics) -> Self {
        Self {
            sampling,
            wait_event,
            code: Code::new(arch::NATIVE),
            tasks: Tasks::default(),
            waits: Waits::default(),
            stacks: StackTree::default(),
            interner: StackInterner::default(),
            frames: Vec::new(),
            samples: Vec::new(),
            stack_ends: HashMap::default(),
            diagnostics,
            shortfalls: Shortfalls::default(),
            is_paused: true,
            may_see_every_process: false,
            journaled_locations: 0,
            journaled_stacks: 0,
            count: 0,
        }
    }

    /// For the records of a file, whose processes are gone and may be another machine's.
    pub fn for_file(architecture: &'static Architecture, stack: u32, origin: Origin) -> Self {
        let mut converter =
            Self::new(Sampling { stack, ..Sampling::default() }, None, Diagnostics::default());
        converter.code.architecture = architecture;
        converter.code.modules.set_origin(origin);
        (converter.tasks.is_from_file, converter.is_paused) = (true, false);
        converter.may_see_every_process = true;
        converter
    }

    /// Takes the next record of a file. A capture's stack is `stack`, and is not in the batch.
    pub fn take(&mut self, time: i64, record: Record, batch: &Batch, stack: &[u8], unwind: Unwind) {
        self.sampling.unwind = unwind;
        match record {
            Record::Capture(capture) => self.capture(time, &capture, batch, stack),
            other => {
                self.apply(time, other, batch);
                self.tasks.forget_exited(time);
            }
        }
    }

    /// The location of an address of a process, if it lies in code.
    pub fn locate(&mut self, pid: i32, address: u64) -> Option<LocationId> {
        self.code.locate(&mut self.tasks.process(pid).space, address)
    }

    pub fn convert(&mut self, batch: &mut Batch) {
        self.diagnostics.merge(&batch.diagnostics);
        let mut records = std::mem::take(&mut batch.records);
        // The sort is stable and merges runs, which is what the rings are.
        records.sort_by_key(|(time, _)| *time);
        let before = self.samples.len();
        for (time, record) in records.drain(..) {
            self.apply(time, record, batch);
        }
        self.count += (self.samples.len() - before) as u64;
        batch.records = records;
        self.glimpse_waiting_threads();
        batch.stack_ends.clear();
        batch.stack_ends.extend(self.stack_ends.drain().filter(|(tid, _)| self.tasks.is_live(*tid)));
        self.tasks.forget_exited(batch.horizon);
    }

    fn apply(&mut self, time: i64, record: Record, batch: &Batch) {
        match record {
            Record::Capture(capture) if !self.is_paused => {
                self.capture(time, &capture, batch, &batch.stacks[capture.stack.clone()])
            }
            Record::Map { pid, region, is_new } => {
                let content = self.code.modules.map(&mut self.tasks.process(pid).space, &region);
                if let (Content::Module { id, .. }, true) = (content, is_new) {
                    self.code.modules.pin(id);
                }
            }
            Record::Name { thread, name, is_exec } => self.tasks.rename(thread, name, is_exec),
            Record::Fork { child, parent } => self.tasks.fork(child, parent),
            Record::Exit(thread) => {
                if self.tasks.is_gaining_privileges(thread) {
                    if self.may_see_every_process {
                        return;
                    }
                    let message = "setuid programs, and their children, were hidden by the kernel; sample the whole system to see them";
                    self.diagnostics.add("not-sampled", 1, message);
                }
                self.waits.cancel(thread);
                self.tasks.exit(thread, time);
            }
            Record::SwitchOut { thread, cpu, wait } if !self.is_paused => {
                self.shortfalls.unpaired_waits += u64::from(self.waits.cancel(thread));
                self.begin_wait(time, thread, cpu, Some(wait));
            }
            Record::SwitchIn(thread) => self.samples.extend(self.waits.end(thread, time)),
            Record::Start => {
                self.is_paused = false;
                // A thread that is running shows that with its next sample or switch.
                for thread in self.wait_event.map(|_| self.tasks.live()).unwrap_or_default() {
                    self.begin_wait(time, thread, None, None);
                }
            }
            Record::Pause => {
                self.is_paused = true;
                self.samples.extend(self.waits.end_all(time));
            }
            Record::Capture(_) | Record::SwitchOut { .. } => {}
        }
    }

    fn begin_wait(&mut self, time: i64, thread: ThreadId, cpu: Option<u32>, wait: Option<Wait>) {
        if let Some(event) = self.wait_event.filter(|_| self.tasks.is_live(thread.tid)) {
            let stack = self.interner.intern(&mut self.stacks, &[marker(Marker::UnknownWait)]);
            self.waits.begin(
                thread,
                Sample { time, task: self.tasks.row(thread), cpu, event, weight: 0, stack, wait },
            );
        }
    }

    fn capture(&mut self, time: i64, capture: &Capture, batch: &Batch, bytes: &[u8]) {
        let task = self.tasks.row(capture.thread);
        let user = capture.registers.map(|index| UserStack {
            registers: &batch.registers[index],
            bytes,
            chain: &batch.addresses[capture.chain.clone()],
            unwind: self.sampling.unwind,
        });
        let stack = self.stack(time, capture.thread, &batch.addresses[capture.kernel.clone()], user);
        match capture.cause {
            Cause::Switch => self.waits.leave_with(capture.thread, stack),
            Cause::Event { id, weight } => {
                if self.wait_event.is_some() {
                    self.waits.cancel_presumed(capture.thread);
                }
                self.samples.push(Sample {
                    time,
                    task,
                    cpu: capture.cpu,
                    event: id,
                    weight,
                    stack,
                    wait: None,
                });
            }
        }
    }

    fn glimpse_waiting_threads(&mut self) {
        let mut bytes = Vec::new();
        for thread in self.waits.take_stackless() {
            bytes.resize(self.sampling.stack as usize, 0);
            let Some((registers, length)) = glimpse(thread, &mut bytes) else { continue };
            let time = crate::now();
            let unwind = if self.sampling.unwind == Unwind::None { Unwind::None } else { Unwind::Dwarf };
            let user = UserStack { registers: &registers, bytes: &bytes[..length], chain: &[], unwind };
            let stack = self.stack(time, thread, &[], Some(user));
            self.waits.glimpsed(thread, time, stack);
        }
    }

    fn stack(&mut self, time: i64, thread: ThreadId, kernel: &[u64], user: Option<UserStack<'_>>) -> StackId {
        self.frames.clear();
        for (index, address) in kernel.iter().enumerate() {
            self.frames.push(self.code.locate_in_kernel(address.wrapping_sub(u64::from(index > 0))));
        }
        let mut shortfall = user.and_then(|user| self.user_frames(time, thread, &user));
        if self.frames.is_empty() {
            self.frames.push(marker(Marker::Unknown));
        }
        if self.sampling.unwind == Unwind::None {
            self.frames.truncate(1);
            return self.interner.intern(&mut self.stacks, &self.frames);
        }
        if let Some(depth) = self.sampling.depth.filter(|&depth| self.frames.len() > depth) {
            self.frames.truncate(depth);
            shortfall = Some(|counts| &mut counts.depth_limit);
        }
        if let Some(counter) = shortfall {
            *counter(&mut self.shortfalls) += 1;
            self.frames.push(marker(Marker::Truncated));
        }
        self.interner.intern(&mut self.stacks, &self.frames)
    }

    /// Adds the user's frames, and says which counter to raise if they stop short.
    fn user_frames(
        &mut self,
        time: i64,
        thread: ThreadId,
        user: &UserStack<'_>,
    ) -> Option<fn(&mut Shortfalls) -> &mut u64> {
        let is_running = !self.tasks.is_from_file;
        let (process, address) = (self.tasks.process(thread.pid), user.registers.program_counter);
        if process.space.find(address).is_none() {
            // With no program yet, or none any more, the kernel's frames are the whole stack.
            if !self.frames.is_empty()
                && (process.is_loading || user.bytes.is_empty() && user.unwind == Unwind::Dwarf)
            {
                return None;
            }
            if is_running && process.reread_at.is_none_or(|last| time - last > REREAD_INTERVAL) {
                process.reread_at = Some(time);
                for region in procfs::executable_regions(thread.pid) {
                    if process.space.find(region.start).is_none()
                        || process.space.find(region.end - 1).is_none()
                    {
                        self.code.modules.map(&mut process.space, &region);
                    }
                }
            }
            if process.space.find(address).is_none() {
                self.frames.push(marker(Marker::Unknown));
                return Some(|counts| &mut counts.unknown_code);
            }
        }
        process.is_loading &= !self.frames.is_empty();
        let stack = StackCopy { start: user.registers.floor, bytes: user.bytes };
        let mut walk = Walk {
            code: &mut self.code,
            space: &mut process.space,
            stack,
            frames: &mut self.frames,
            outermost: None,
        };
        let reach = match user.unwind {
            Unwind::Dwarf => walk.unwind(user.registers, user.chain),
            Unwind::FramePointers | Unwind::None => walk.follow(address, user.chain),
        };
        match walk.outermost {
            Some(end) if end < stack.start + stack.bytes.len() as u64 => {
                _ = self.stack_ends.insert(thread.tid, Some(end))
            }
            None if reach == Reach::OutOfStack => _ = self.stack_ends.insert(thread.tid, None),
            _ => {}
        }
        match reach {
            Reach::Entry | Reach::NullReturn => None,
            Reach::OutOfStack => Some(|counts| &mut counts.out_of_stack),
            Reach::Lost => Some(|counts| &mut counts.lost),
        }
    }

    fn all_diagnostics(&self) -> Diagnostics {
        let (mut all, counts) = (self.diagnostics.clone(), &self.shortfalls);
        let message = format!(
            "stacks are deeper than the {} KB that were copied, and start at [truncated]; `stack` goes up to 65528",
            self.sampling.stack / 1024
        );
        all.add("truncated-stacks", counts.out_of_stack, message);
        let message = match self.sampling.unwind {
            Unwind::Dwarf => "stacks pass through code with no unwind information, and start at [truncated]",
            _ => "stacks pass through code with no frame pointer, and start at [truncated]",
        };
        all.add("truncated-stacks", counts.lost, message);
        all.add("unknown-code", counts.unknown_code, "samples are at addresses in no known mapping");
        let message =
            format!("stacks were cut to their innermost {} frames", self.sampling.depth.unwrap_or(0));
        all.add("depth-limit", counts.depth_limit, message);
        all.add(
            "lost-waits",
            counts.unpaired_waits,
            "waits are left out because the record of their end was lost",
        );
        all
    }

    /// What is new since the last call, for the journal.
    pub fn take_chunk(&mut self, time: i64) -> Chunk {
        let (tasks, modules) = (&mut self.tasks, &mut self.code.modules);
        let first_location = std::mem::replace(&mut self.journaled_locations, self.code.locations.len());
        let first_stack = std::mem::replace(&mut self.journaled_stacks, self.stacks.len());
        let stacks = (first_stack as StackId..self.stacks.len() as StackId)
            .map(|id| (self.stacks.parent(id), self.stacks.location(id)));
        Chunk {
            time,
            tasks: std::mem::take(&mut tasks.changed),
            modules: modules.changed.drain(..).map(|id| (id, modules.rows[id as usize].clone())).collect(),
            locations: self.code.locations[first_location..].into(),
            stacks: stacks.collect(),
            samples: std::mem::take(&mut self.samples),
            open_waits: self.waits.changes(time),
            diagnostics: self.all_diagnostics(),
            ..Chunk::default()
        }
    }

    /// The open files of the modules, for naming.
    pub fn into_backings(self) -> Vec<Backing> {
        self.code.modules.backings
    }
}
