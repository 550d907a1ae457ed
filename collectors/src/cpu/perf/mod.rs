//! Samples from the kernel's perf events.

pub(super) mod access;
pub(super) mod counter;
mod decode;
pub(super) mod event;
mod ring;
pub(super) mod stream;
pub(super) mod tracefs;

use super::options::Sampling;
use super::record::{Batch, Cause, Record};
use super::source::{Source, Target};
use crate::{arch, procfs};
use access::{Access, explain};
use counter::{Counter, EVERY_PROCESS, Reading, multiplexing_scale};
use event::EventSpec;
use foldhash::{HashMap, HashSet};
use linux_perf_event_reader::{EventRecord, RawData, RawEventRecord, RecordType, get_record_identifier};
use ring::Ring;
use rprof_model::{Context, Diagnostics, Event, Result, error};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use stream::{Channel, Role, Stream};

/// The memory that all the rings for stacks may lock together.
const RING_BUDGET: u64 = 256 << 20;
/// A ring for stacks has to hold two of the largest records.
const SMALLEST_RING: usize = 128 << 10;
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

/// Turns the rings' bytes into records.
struct Reader {
    streams: Vec<Stream>,
    stream_of: HashMap<u64, usize>,
    /// A thread born during the attach may have both inherited an event and been given its own.
    /// If that can have happened, this has the one id that counts for a thread, CPU and stream.
    chosen: Option<HashMap<i32, HashMap<(u32, usize), u64>>>,
    /// Where each thread's frames end. Most of what the kernel copies is the thread's own
    /// storage or the environment beyond that, and copying it again would be most of our work.
    stack_ends: HashMap<i32, u64>,
    lost: [u64; 3],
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
            reader: Reader {
                streams,
                stream_of: HashMap::default(),
                chosen: None,
                stack_ends: HashMap::default(),
                lost: [0; 3],
            },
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
                self.reader.chosen.get_or_insert_default();
            }
            new.into_iter().try_for_each(|tid| self.attach(tid, false))?;
        }
        Ok(())
    }

    fn attach(&mut self, tid: i32, is_before_exec: bool) -> Result<()> {
        for (index, stream) in self.reader.streams.iter().enumerate() {
            let mut counters = Vec::new();
            for (cpu, _, ring) in self.rings.iter().filter(|(_, channel, _)| *channel == stream.channel()) {
                let mut attr = stream.attributes_on(*cpu);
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

/// The time in which a ring of stacks fills to under a half, if only clocks write to it. Draining
/// them all at that pace takes one wake-up, where the rings would ask for one each.
fn pace(streams: &[Stream], ring_size: usize) -> Option<Duration> {
    let mut stacks = streams.iter().filter(|stream| stream.channel() == Channel::Stacks);
    let data_rate: u64 = streams.iter().map(Stream::data_rate).sum();
    stacks
        .all(|stream| stream.event.is_clock())
        .then(|| Duration::from_secs_f64(0.45 * ring_size as f64 / data_rate.max(1) as f64))
}

/// Makes the rings, halving them until the limit on locked memory allows them.
fn allocate_rings(streams: &[Stream], diagnostics: &mut Diagnostics) -> Result<Vec<(u32, Channel, Ring)>> {
    let cpus = procfs::online_cpus();
    let eighth_of_a_second = streams.iter().map(Stream::data_rate).sum::<u64>() / 8;
    let wanted = 1
        << eighth_of_a_second
            .next_power_of_two()
            .min(RING_BUDGET / cpus.len() as u64)
            .clamp(1 << 20, 32 << 20)
            .ilog2();
    let channels = [Channel::Stacks, Channel::SideBand, Channel::Switches];
    let channels: Vec<_> =
        channels.into_iter().filter(|&channel| streams.iter().any(|s| s.channel() == channel)).collect();
    let mut size = wanted;
    loop {
        let ring = |(cpu, channel)| {
            let small = (size / 4).min(256 << 10);
            let ring = match channel {
                Channel::Stacks if pace(streams, size).is_some() => Ring::new(cpu, size, size as u32),
                Channel::Stacks => Ring::new(cpu, size, size as u32 / 4),
                // A file has to be opened at once: its process may be gone in a moment.
                Channel::SideBand => Ring::new(cpu, small, 1),
                Channel::Switches => Ring::new(cpu, small, small as u32 / 4),
            };
            Ok((cpu, channel, ring?))
        };
        let every = cpus.iter().flat_map(|&cpu| channels.iter().map(move |&channel| (cpu, channel)));
        match every.map(ring).collect::<std::io::Result<Vec<_>>>() {
            Ok(rings) => {
                let message = format!(
                    "buffers are {} KB a CPU, not {}, so samples may be lost; raise `ulimit -l`",
                    size >> 10,
                    wanted >> 10
                );
                diagnostics.add("small-buffers", (size < wanted / 8).into(), message);
                return Ok(rings);
            }
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                match size / 2 {
                    ..SMALLEST_RING => {
                        return Err(error!("cannot lock memory for the sample buffers").help(
                            "raise `ulimit -l` or kernel.perf_event_mlock_kb, or end another recording",
                        ));
                    }
                    half => size = half,
                }
            }
            Err(cause) => return Err(cause).context(|| "cannot make the sample buffers"),
        }
    }
}

impl Reader {
    /// Takes a record, or gives false if it is not before the batch's horizon.
    fn take(
        &mut self,
        cpu: u32,
        channel: Channel,
        (kind, misc, bytes): (RecordType, u16, RawData<'_>),
        batch: &mut Batch,
    ) -> bool {
        let id = get_record_identifier::<byteorder::NativeEndian>(kind, bytes, true);
        let Some((id, &index)) = id.and_then(|id| Some((id, self.stream_of.get(&id)?))) else { return true };
        let (role, raw) =
            (self.streams[index].role, RawEventRecord::new(kind, misc, bytes, self.streams[index].layout));
        let time = raw.timestamp().unwrap_or(0) as i64;
        if time >= batch.horizon {
            return false;
        }
        let mut counts = |tid: Option<i32>| match (&mut self.chosen, tid) {
            (Some(chosen), Some(tid)) => {
                *chosen.entry(tid).or_default().entry((cpu, index)).or_insert(id) == id
            }
            _ => true,
        };
        let record = match raw.parse() {
            Ok(EventRecord::Sample(sample)) if counts(sample.tid) => {
                let cause = match role {
                    Role::Samples { event, period } => {
                        Cause::Event { id: event, weight: period.or(sample.period).unwrap_or(1) as i64 }
                    }
                    _ => Cause::Switch,
                };
                let stack_end = sample.tid.and_then(|tid| self.stack_ends.get(&tid)).copied();
                decode::sample(arch::NATIVE, &sample, cause, stack_end, batch)
            }
            Ok(EventRecord::Sample(_)) => None,
            Ok(EventRecord::Lost(lost)) => {
                self.count_lost(channel, self.lost[channel as usize] + lost.count, batch);
                None
            }
            Ok(EventRecord::Throttle(_)) => {
                let message =
                    "times the kernel paused sampling because it took too long; lower the frequency";
                batch.diagnostics.add("throttled", 1, message);
                None
            }
            Ok(other) => {
                let common =
                    raw.common_data().ok().filter(|common| role != Role::Switches || counts(common.tid));
                common.and_then(|common| decode::side_band(other, &common))
            }
            Err(_) => {
                batch.diagnostics.add("lost-records", 1, "records of the kernel could not be read");
                None
            }
        };
        if let Some(Record::Exit(thread) | Record::Name { thread, is_exec: true, .. }) = &record {
            self.stack_ends.remove(&thread.tid);
        }
        if let (Some(Record::Exit(thread)), Some(chosen)) = (&record, &mut self.chosen) {
            chosen.remove(&thread.tid);
        }
        batch.records.extend(record.map(|record| (time, record)));
        true
    }

    /// Brings the count of a channel's lost records up to `total`.
    fn count_lost(&mut self, channel: Channel, total: u64, batch: &mut Batch) {
        let (kind, message) = match channel {
            Channel::Stacks => (
                "lost-samples",
                "samples were dropped because the buffer was full; lower the frequency or `stack`",
            ),
            Channel::SideBand => (
                "lost-records",
                "records of processes and mappings were dropped, so some names may be missing",
            ),
            Channel::Switches => {
                ("lost-waits", "records of the scheduler were dropped, so some waits are missing or too long")
            }
        };
        let counted = &mut self.lost[channel as usize];
        batch.diagnostics.add(kind, total.saturating_sub(*counted), message);
        *counted = total.max(*counted);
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
        for (tid, end) in &batch.stack_ends {
            _ = match end {
                Some(end) => self.reader.stack_ends.insert(*tid, *end),
                None => self.reader.stack_ends.remove(tid),
            };
        }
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
