//! Samples from the probe that a launched program loads, where perf events are refused.

mod scheduler;

use super::options::{DEFAULT_FREQUENCY, Rate, Sampling, Unwind};
use super::perf::access::Access;
use super::record::{Batch, Capture, Cause, Record, ThreadId};
use super::source::Source;
use super::unwind::Registers;
use crate::probes::{self, SharedMemory};
use crate::process::Command;
use crate::procfs::{self, Region};
use foldhash::HashMap;
use rprof_model::{Event, Result};
use rprof_probe_shared::sampler::{self, Kind, Mailbox, Message};
use scheduler::Watch;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const EXIT_CHECK_INTERVAL: i64 = 1_000_000_000;

struct Thread {
    id: ThreadId,
    name: [u8; 16],
    /// The text of `/proc/PID/maps` that has come so far.
    maps: Vec<u8>,
    watch: Watch,
    /// Its CPU clock at its last sample, or at its start.
    sampled_until: Option<i64>,
}

pub struct TimerSource {
    memory: SharedMemory,
    threads: HashMap<i32, Thread>,
    /// The regions that the converter has been told of, by process.
    regions: HashMap<i32, Vec<Region>>,
    wall: bool,
    is_enabled: bool,
    paused_at: i64,
    has_announced: bool,
    was_loaded: bool,
    checked_exits_at: i64,
    sampled: i64,
    /// The CPU time between threads' last samples and their ends. A timer fires only on a tick
    /// that finds its thread running, which on a busy machine can be many ticks apart.
    unsampled: i64,
}

impl TimerSource {
    pub fn new(sampling: &Sampling) -> Result<Self> {
        let source = Self {
            memory: SharedMemory::new(size_of::<Mailbox>())?,
            threads: HashMap::default(),
            regions: HashMap::default(),
            wall: sampling.wall,
            is_enabled: false,
            paused_at: 0,
            has_announced: false,
            was_loaded: false,
            checked_exits_at: 0,
            sampled: 0,
            unsampled: 0,
        };
        let interval = match sampling.rate {
            Some(Rate::Period(period)) => period,
            Some(Rate::Frequency(frequency)) => 1_000_000_000 / frequency,
            _ => 1_000_000_000 / DEFAULT_FREQUENCY,
        };
        source.mailbox().interval.store(interval.max(1), Relaxed);
        source
            .mailbox()
            .stack_size
            .store(if sampling.unwind == Unwind::None { 0 } else { sampling.stack }, Relaxed);
        Ok(source)
    }

    fn mailbox(&self) -> &Mailbox {
        // SAFETY: the mapping has the size of a mailbox, for which zeroes are a valid start.
        unsafe { &*self.memory.start().cast() }
    }

    /// The command, set up to load the probe.
    pub fn instrument(&self, command: &Command) -> Result<Command> {
        probes::SAMPLER.instrument(command, sampler::VARIABLE, &self.memory)
    }

    fn take(&mut self, message: &Message, data: std::ops::Range<usize>, batch: &mut Batch) {
        let id = ThreadId { pid: message.pid, tid: message.tid };
        let name = || {
            String::from_utf8_lossy(message.name.split(|&byte| byte == 0).next().unwrap_or_default()).into()
        };
        let mut push = |record| batch.records.push((message.time, record));
        let kind = Kind::of(message.kind);
        if matches!(kind, Some(Kind::Exec | Kind::Exit)) && message.time < self.paused_at {
            let since = self.threads.get(&id.tid).and_then(|thread| thread.sampled_until);
            self.unsampled += since.map_or(0, |since| message.cpu_time.saturating_sub(since).max(0));
        }
        if matches!(kind, Some(Kind::Exec | Kind::Fork)) {
            self.threads.remove(&id.tid);
        }
        let fresh = || Thread {
            id,
            name: message.name,
            maps: Vec::new(),
            watch: Watch::default(),
            sampled_until: None,
        };
        let thread = self.threads.entry(id.tid).or_insert_with(fresh);
        if !matches!(kind, Some(Kind::Maps | Kind::EndOfMaps)) {
            thread.sampled_until = Some(message.cpu_time);
        }
        if std::mem::replace(&mut thread.name, message.name) != message.name {
            push(Record::Name { thread: id, name: name(), is_exec: false });
        }
        match kind {
            Some(Kind::Exec) => {
                self.was_loaded = true;
                self.regions.remove(&id.pid);
                push(Record::Name { thread: id, name: name(), is_exec: true });
            }
            Some(Kind::Fork) => push(Record::Fork {
                child: id,
                parent: ThreadId { pid: message.parent_pid, tid: message.parent_tid },
            }),
            Some(Kind::Maps) => thread.maps.extend_from_slice(&batch.stacks[data]),
            Some(Kind::EndOfMaps) => {
                let regions = procfs::parse_maps(&std::mem::take(&mut thread.maps));
                let known = self.regions.insert(id.pid, regions.clone()).unwrap_or_default();
                for region in regions.into_iter().filter(|region| !known.contains(region)) {
                    push(Record::Map { pid: id.pid, region: region.into(), is_new: true });
                }
            }
            Some(Kind::Exit) => {}
            Some(Kind::Sample) => {
                self.sampled = self.sampled.saturating_add(message.weight);
                let architecture = crate::arch::NATIVE;
                let stack_pointer = message.registers[usize::from(architecture.stack_pointer)];
                let mut registers = Registers::new(architecture, message.program_counter, stack_pointer);
                for &(_, register) in architecture.perf_registers {
                    registers.set(register, Some(message.registers[usize::from(register)]));
                }
                let capture = Capture {
                    thread: id,
                    cpu: u32::try_from(message.cpu).ok(),
                    cause: Cause::Event { id: 0, weight: message.weight },
                    kernel: 0..0,
                    chain: 0..0,
                    registers: Some(batch.push_registers(registers)),
                    stack: data,
                };
                batch.records.push((message.time, Record::Capture(capture)));
            }
            None => batch.diagnostics.add(
                "lost-records",
                1,
                "messages of the sampler were overwritten by the program",
            ),
        }
    }

    /// The probe cannot tell of a thread that is killed.
    fn forget_exited(&mut self, batch: &mut Batch) {
        self.threads.retain(|_, thread| {
            let exists = procfs::thread_name(thread.id.pid, thread.id.tid).is_some();
            batch.records.extend((!exists).then_some((batch.horizon, Record::Exit(thread.id))));
            exists
        });
        self.regions.retain(|&pid, _| procfs::is_alive(pid));
    }
}

impl Source for TimerSource {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn patience(&self) -> Duration {
        // Watching a thread takes some microseconds, which many threads must not add up to a core.
        let watching = Duration::from_micros(200 * self.threads.len() as u64).max(Duration::from_millis(2));
        if self.wall { watching.min(Duration::from_millis(20)) } else { Duration::from_millis(20) }
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        self.is_enabled = enabled;
        self.paused_at = if enabled { i64::MAX } else { crate::now() };
        self.mailbox().is_enabled.store(enabled.into(), Relaxed);
        for thread in self.threads.values_mut() {
            thread.watch = Watch::default();
            thread.sampled_until = thread.sampled_until.filter(|_| !enabled);
        }
        Ok(())
    }

    fn drain(&mut self, batch: &mut Batch) {
        if !std::mem::replace(&mut self.has_announced, true) {
            let (cause, fix) = Access::User.obstacle();
            let message = format!(
                "sampled in-process by CPU timers, at most once a kernel tick and with no kernel stacks, because {cause}; {fix}"
            );
            batch.diagnostics.add("timer-sampler", 1, message);
        }
        let mut messages = Vec::new();
        self.mailbox().receive(batch.horizon, |message, data| {
            let start = batch.stacks.len();
            batch.stacks.extend_from_slice(data);
            messages.push((*message, start..batch.stacks.len()));
        });
        messages.sort_by_key(|(message, _)| message.time);
        for (message, data) in messages {
            self.take(&message, data, batch);
        }
        let lost = self.mailbox().lost.swap(0, Relaxed);
        batch.diagnostics.add("lost-samples", lost, "samples were dropped because the buffer was full");
        if self.wall && self.is_enabled {
            self.threads.values_mut().for_each(|thread| thread.watch.look(thread.id, batch));
        }
        if batch.horizon - self.checked_exits_at > EXIT_CHECK_INTERVAL {
            self.checked_exits_at = batch.horizon;
            self.forget_exited(batch);
        }
    }

    fn finish(&mut self, batch: &mut Batch, _events: &mut [Event]) {
        let message = "the program never loaded the sampler, so nothing was sampled; static and setuid programs need perf events";
        batch.diagnostics.add("not-sampled", (!self.was_loaded).into(), message);
        if self.unsampled > self.sampled / 100 {
            let message = "ms of CPU time are in no sample, because threads ended before their timers fired";
            batch.diagnostics.add("unsampled-time", self.unsampled as u64 / 1_000_000, message);
        }
    }
}
