//! Samples from the kernel's perf events.

pub(super) mod access;
pub(super) mod counter;
pub mod decode;
pub mod event;
mod reader;
mod ring;
mod sizing;
pub(super) mod stream;
pub(super) mod tracefs;

use super::options::Sampling;
use super::record::Batch;
use super::source::{Source, Target};
use crate::procfs;
use access::{Access, explain};
use counter::{Counter, EVERY_PROCESS, Reading, multiplexing_scale};
use event::EventSpec;
use foldhash::HashSet;
use reader::Reader;
use ring::Ring;
use rprof_model::{Context, Event, Result};
use sizing::{allocate_rings, pace};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use stream::{Channel, Role, Stream};

/// A process that makes threads faster than we list them is covered by inheritance by then.
const MOST_SCANS: usize = 50;

/// A stream, opened for one thread on every CPU.
struct Attachment {
    stream: usize,
    counters: Vec<Counter>,
}

pub struct PerfSource {
    rings: Vec<(u32, Channel, Ring)>,
    attachments: Vec<Attachment>,
    reader: Reader,
    is_system_wide: bool,
    /// The kernel will enable sampling at the command's exec, so the first enabling is not ours to do.
    starts_on_exec: bool,
    /// Whether the clock says when to drain the stacks, and not their rings.
    is_paced: bool,
    patience: Duration,
    first: Batch,
}

impl PerfSource {
    pub fn open(target: &Target, events: &[EventSpec], sampling: &Sampling, access: Access) -> Result<Self> {
        let streams = Stream::plan(events, sampling, access)?;
        let mut first = Batch::default();
        if access < Access::Kernel {
            let (cause, fix) = Access::Kernel.obstacle();
            first.diagnostics.add(
                "no-kernel",
                1,
                format!("time in the kernel is not sampled: {cause}; {fix}"),
            );
        }
        let rings = allocate_rings(&streams, &mut first.diagnostics)?;
        let pace = pace(&streams, rings[0].2.size());
        // With no stacks from the kernel, a wait has to be seen while it lasts.
        let longest = Duration::from_millis(if sampling.wall && access < Access::Kernel { 1 } else { 100 });
        let mut source = Self {
            rings,
            is_paced: pace.is_some(),
            attachments: Vec::new(),
            reader: Reader::new(streams),
            is_system_wide: matches!(target, Target::System),
            starts_on_exec: matches!(target, Target::Launched { at_once: true, .. }),
            patience: pace.unwrap_or(longest).min(longest),
            first,
        };
        let before = crate::now();
        let running = match target {
            Target::Launched { pid, .. } => source.attach(*pid, true).map(|()| Vec::new())?,
            Target::System => source.attach(EVERY_PROCESS, false).map(|()| procfs::processes())?,
            Target::Processes(pids) => source.attach_to_threads(pids).map(|()| pids.clone())?,
        };
        running.into_iter().for_each(|pid| source.first.describe_running(before, pid));
        Ok(source)
    }

    fn attach_to_threads(&mut self, pids: &[i32]) -> Result<()> {
        let mut attached = HashSet::default();
        for scan in 0..MOST_SCANS {
            let threads = pids.iter().flat_map(|&pid| procfs::threads(pid));
            let new: Vec<i32> = threads.filter(|&tid| attached.insert(tid)).collect();
            if new.is_empty() {
                break;
            }
            if scan > 0 {
                self.reader.expect_duplicates();
            }
            new.into_iter().try_for_each(|tid| self.attach(tid, false))?;
        }
        Ok(())
    }

    fn attach(&mut self, tid: i32, is_before_exec: bool) -> Result<()> {
        for (index, stream) in self.reader.streams.iter().enumerate() {
            let mut counters = Vec::new();
            for (cpu, _, ring) in self.rings.iter().filter(|(_, channel, _)| *channel == stream.channel()) {
                let Some(mut attr) = stream.attributes_on(*cpu) else { continue };
                let is_side_band = stream.role == Role::SideBand;
                attr.set_inherit((tid != EVERY_PROCESS).into());
                attr.set_enable_on_exec((is_before_exec && (is_side_band || self.starts_on_exec)).into());
                let opened = Counter::open(&attr, tid, Some(*cpu)).and_then(|counter| {
                    counter.redirect(ring.as_fd())?;
                    self.reader.stream_of.insert(counter.id()?, index);
                    counter.set_enabled(is_side_band && !is_before_exec).map(|()| counter)
                });
                match opened {
                    Ok(counter) => counters.push(counter),
                    // The thread has ended. Its children may still write through what was opened.
                    Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => break,
                    Err(cause) => return Err(explain(&stream.event, tid, cause)),
                }
            }
            self.attachments.push(Attachment { stream: index, counters });
        }
        Ok(())
    }

    /// The readings of a stream, with the copies that follow one thread together.
    fn readings(&self, stream: usize) -> Vec<Vec<Reading>> {
        let attachments = self.attachments.iter().filter(|attachment| attachment.stream == stream);
        let readings = attachments
            .map(|attachment| attachment.counters.iter().filter_map(|c| c.read().ok()).collect::<Vec<_>>());
        if self.is_system_wide {
            readings.flatten().map(|alone| vec![alone]).collect()
        } else {
            readings.collect()
        }
    }
}

impl Source for PerfSource {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        let waking =
            self.rings.iter().filter(|(_, channel, _)| *channel != Channel::Stacks || !self.is_paced);
        waking.map(|(.., ring)| ring.as_fd()).collect()
    }

    fn patience(&self) -> Duration {
        self.patience
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        if std::mem::take(&mut self.starts_on_exec) && enabled {
            return Ok(());
        }
        let sampling =
            self.attachments.iter().filter(|a| self.reader.streams[a.stream].role != Role::SideBand);
        let mut counters = sampling.flat_map(|attachment| &attachment.counters);
        counters
            .try_for_each(|counter| counter.set_enabled(enabled))
            .context(|| "cannot start or stop sampling")
    }

    fn drain(&mut self, batch: &mut Batch) {
        self.reader.learn_stack_ends(batch);
        batch.records.append(&mut self.first.records);
        batch.diagnostics.merge(&std::mem::take(&mut self.first.diagnostics));
        for (cpu, channel, ring) in &mut self.rings {
            ring.drain(|kind, misc, bytes| self.reader.take(*cpu, *channel, (kind, misc, bytes), batch));
        }
    }

    fn finish(&mut self, batch: &mut Batch, events: &mut [Event]) {
        // The kernel tells of a loss only with the next record that fits, so the last is read here.
        let mut lost = [0; 3];
        for (index, stream) in self.reader.streams.iter().enumerate() {
            let readings = self.readings(index);
            lost[stream.channel() as usize] +=
                readings.iter().flatten().map(|reading| reading.lost).sum::<u64>();
            if let (Role::Samples { event, .. }, true) = (stream.role, stream.event.can_be_multiplexed()) {
                let name = &stream.event.name;
                match multiplexing_scale(&readings) {
                    Some(scale @ 1.005..) => {
                        events[usize::from(event)].scale = scale;
                        let share = 100.0 / scale;
                        batch.diagnostics.add(
                            "multiplexed",
                            1,
                            format!(
                                "{name} had a counter {share:.0}% of the time; its weights are scaled up"
                            ),
                        );
                    }
                    Some(_) => {}
                    None => batch.diagnostics.add("multiplexed", 1, format!("{name} never had a counter")),
                }
            }
        }
        for channel in [Channel::Stacks, Channel::SideBand, Channel::Switches] {
            self.reader.count_lost(channel, lost[channel as usize], batch);
        }
    }
}
