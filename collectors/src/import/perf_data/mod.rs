//! `perf.data`, from a file or a pipe. One thread puts the records in order, and another passes them
//! to the converter that a live recording uses. Stacks are unwound where they lie in the file.

mod header;
mod records;

use super::Source;
use super::builder::{Imported, NO_TIME, event_id};
use super::cursor::Cursor;
use crate::arch::{self, Architecture};
use crate::cpu::Unwind;
use crate::cpu::convert::Converter;
use crate::cpu::modules::Origin;
use crate::cpu::perf::decode;
use crate::cpu::record::{Batch, Cause, Record};
use crate::procfs::{self, FileIdentity};
use crate::symbols::binary::modified;
use crate::symbols::{Backing, RecordedKernel, Search, in_perf_cache, kernel, name_recording};
use foldhash::HashMap;
use header::{Attribute, Header};
use linux_perf_event_reader::constants::PERF_RECORD_MISC_MMAP_BUILD_ID;
use linux_perf_event_reader::{EventRecord, RawData, RawEventRecord, RecordType, SampleFormat, SampleRecord};
use records::Pending;
use rprof_model::{Event, EventId, Info, Profile, Result, error, hex, interrupt, journal};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

const KERNEL_MAP: &str = "[kernel.kallsyms]";

/// An event, and what it has counted since its last sample.
type Counted = (usize, u64);

pub fn claims(head: &[u8]) -> bool {
    head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP")
}

/// What a file of records says of its machine, beside this one.
pub(super) fn origin(source: &Source<'_>, is_this_host: bool) -> Origin {
    let status = source.path.and_then(|path| path.metadata().ok());
    let written_here = status.as_ref().filter(|_| is_this_host).map(modified);
    let is_this_boot = written_here
        .is_some_and(|time| UNIX_EPOCH + Duration::from_nanos(time as u64) >= procfs::boot_time());
    Origin { written_here, is_this_boot, user: status.map_or(0, |status| status.uid()) }
}

/// Names what a converter has made.
pub(super) fn named(
    mut converter: Converter,
    events: Vec<Event>,
    info: Info,
    kernel: (Option<String>, RecordedKernel),
) -> Result<Imported> {
    let (mut chunk, mut profile) = (converter.take_chunk(0), Profile::default());
    let mut samples = std::mem::take(&mut chunk.samples);
    journal::apply(journal::Chunk { events, ..chunk }, &mut profile)
        .ok_or_else(|| error!("its records do not fit together"))?;
    let mut backings = converter.into_backings();
    (profile.modules[0].build_id, backings[0]) = (kernel.0, Backing::Kernel(kernel.1));
    let mut names = name_recording(&mut profile, &backings, &info, &Search::default());
    samples.iter_mut().for_each(|sample| {
        sample.stack = names.reused.stack_at(&mut profile.stacks, sample.stack, sample.time)
    });
    Ok(Imported { info, profile, symbols: names.symbols, samples, ..Imported::default() })
}

struct Reader<'h> {
    header: &'h Header,
    /// None if stacks of the file's processor cannot be unwound.
    architecture: Option<&'static Architecture>,
    converter: Converter,
    batch: Batch,
    /// Those that have samples, and their ids by attribute.
    events: Vec<Event>,
    event_ids: Vec<Option<EventId>>,
    /// By id, the last value of a counter that its group's leader reads.
    counted: HashMap<u64, u64>,
    kernel: RecordedKernel,
    kernel_id: Option<Vec<u8>>,
    losses: Losses,
}

#[derive(Default)]
struct Losses {
    /// Samples, as the rings tell of them, and as the events do.
    in_rings: u64,
    of_events: u64,
    throttles: u64,
    /// Records that could not be read.
    damaged: u64,
}

impl Reader<'_> {
    fn event(&mut self, attribute: usize) -> EventId {
        *self.event_ids[attribute].get_or_insert_with(|| {
            let Attribute { name, is_clock, .. } = &self.header.attributes[attribute];
            event_id(&mut self.events, name, if *is_clock { "ns" } else { "count" })
        })
    }

    fn sample(&mut self, mut sample: SampleRecord<'_>, attribute: &Attribute, weights: &[(usize, u64)]) {
        let stack = sample.user_stack.take().filter(|_| self.architecture.is_some());
        let stack = stack.and_then(|(bytes, valid)| match bytes {
            RawData::Single(bytes) => bytes.get(..valid as usize),
            RawData::Split(..) => None,
        });
        sample.user_regs = sample.user_regs.take().filter(|_| stack.is_some());
        (sample.pid, sample.tid) = (sample.pid.or(Some(-1)), sample.tid.or(Some(-1)));
        let unwind = match attribute.info.sample_format {
            format if format.contains(SampleFormat::STACK_USER) && self.architecture.is_some() => {
                Unwind::Dwarf
            }
            format if format.contains(SampleFormat::CALLCHAIN) => Unwind::FramePointers,
            _ => Unwind::None,
        };
        for &(attribute, weight) in weights {
            self.batch.clear();
            let cause =
                Cause::Event { id: self.event(attribute), weight: weight.min(i64::MAX as u64) as i64 };
            let time = sample.timestamp.map_or(NO_TIME, |time| time as i64);
            match decode::sample(
                self.architecture.unwrap_or(arch::NATIVE),
                &sample,
                cause,
                None,
                &mut self.batch,
            ) {
                Some(record) => {
                    self.converter.take(time, record, &self.batch, stack.unwrap_or_default(), unwind)
                }
                None => self.losses.damaged += 1,
            }
        }
    }

    /// Takes the counters' values out of a sample, which the parser gets wrong. Gives the rest of it,
    /// and each event of the group with what it has counted since its last.
    fn without_counters(
        &mut self,
        pending: &Pending<'_>,
        attribute: &Attribute,
    ) -> Option<(Vec<u8>, Vec<Counted>)> {
        const BEFORE: u64 = 0x1_03cf;
        let has = |bit: u32| attribute.read_format >> bit & 1;
        let mut body = Cursor { rest: &pending.body, is_big_endian: self.header.is_big_endian };
        let start = body.take(8 * (attribute.sample_type & BEFORE).count_ones() as usize)?;
        let (is_group, times, mut weights) = (has(3) != 0, 8 * (has(0) + has(1)) as usize, Vec::new());
        let count = if is_group { (body.u64()?, body.take(times)?).0 } else { 1 };
        for _ in 0..count {
            let (value, _) = (body.u64()?, body.take(if is_group { 0 } else { times })?);
            let (id, _) =
                (if has(2) != 0 { Some(body.u64()?) } else { None }, body.take(8 * has(4) as usize)?);
            let more = id.map(|id| (id, value.wrapping_sub(self.counted.insert(id, value).unwrap_or(0))));
            weights.extend(
                more.and_then(|(id, more)| Some((*self.header.by_id.get(&id)?, more)))
                    .filter(|&(_, more)| more != 0),
            );
        }
        Some(([start, body.rest].concat(), weights))
    }

    fn kernel_map(&mut self, path: &[u8], start: u64, length: u64, offset: u64) {
        if let Some(symbol) = path.strip_prefix(KERNEL_MAP.as_bytes()).filter(|_| offset != 0) {
            self.kernel.anchor =
                Some((String::from_utf8_lossy(symbol).into(), offset, start..start.saturating_add(length)));
        }
    }

    fn take(&mut self, pending: &Pending<'_>) -> Option<()> {
        let (header, kind) = (self.header, RecordType(pending.kind));
        let attribute = &header.attributes[pending.attribute];
        let reads_counters =
            kind == RecordType::SAMPLE && attribute.sample_type & SampleFormat::READ.bits() != 0;
        let group = if reads_counters { Some(self.without_counters(pending, attribute)?) } else { None };
        let body = group.as_ref().map_or(&*pending.body, |(body, _)| body);
        let raw = RawEventRecord::new(kind, pending.misc, RawData::Single(body), attribute.info);
        if kind == RecordType::LOST_SAMPLES {
            self.losses.of_events = self
                .losses
                .of_events
                .saturating_add(Cursor { rest: body, is_big_endian: header.is_big_endian }.u64()?);
            return Some(());
        }
        // The parser panics on a build id that is longer than its room.
        if kind == RecordType::MMAP2
            && pending.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0
            && *body.get(32)? > 20
        {
            return None;
        }
        match raw.parse().ok()? {
            EventRecord::Sample(sample) => {
                let own = [(pending.attribute, sample.period.unwrap_or(attribute.period))];
                self.sample(
                    sample,
                    attribute,
                    group
                        .as_ref()
                        .map(|(_, weights)| &**weights)
                        .filter(|_| attribute.read_format & 4 != 0)
                        .unwrap_or(&own),
                );
            }
            EventRecord::Lost(lost) => self.losses.in_rings = self.losses.in_rings.saturating_add(lost.count),
            EventRecord::Throttle(_) => self.losses.throttles += 1,
            EventRecord::Mmap(map) if map.pid == -1 => {
                self.kernel_map(&map.path.as_slice(), map.address, map.length, map.page_offset)
            }
            EventRecord::Mmap2(map) if map.pid == -1 => {
                if let (linux_perf_event_reader::Mmap2FileId::BuildId(id), true) =
                    (&map.file_id, map.path.as_slice().starts_with(KERNEL_MAP.as_bytes()))
                {
                    self.kernel_id = Some(id.clone());
                }
                self.kernel_map(&map.path.as_slice(), map.address, map.length, map.page_offset);
            }
            EventRecord::ContextSwitch(_) => {}
            other => {
                let Some(mut record) = decode::side_band(other, &Default::default()) else { return Some(()) };
                if let Record::Map { region, .. } = &mut record
                    && let (FileIdentity::Inode(_), Some(id)) =
                        (&region.identity, header.build_ids.get(&*region.path.to_string_lossy()))
                {
                    region.identity = FileIdentity::BuildId(id.clone());
                }
                self.converter.take(pending.time as i64, record, &self.batch, &[], Unwind::Dwarf);
            }
        }
        Some(())
    }
}

pub fn read(source: &Source<'_>) -> Result<Imported> {
    let header = Header::parse(source.bytes)?;
    let (here, info) = (crate::machine(), header.info.clone());
    // A recording that was killed names no machine and no build ids, so files count by their inodes alone.
    let mut origin =
        origin(source, info.host.is_empty() || (&info.host, &info.kernel) == (&here.host, &here.kernel));
    origin.is_this_boot &= !info.host.is_empty();
    let architecture = match &*info.arch {
        "x86_64" | "amd64" => Architecture::of(object::Architecture::X86_64),
        "aarch64" | "arm64" => Architecture::of(object::Architecture::Aarch64),
        "" => Some(arch::NATIVE),
        _ => None,
    };
    let stack = header.attributes.iter().map(|attribute| attribute.stack).max().unwrap_or(0);
    let mut reader = Reader {
        header: &header,
        architecture,
        converter: Converter::for_file(architecture.unwrap_or(arch::NATIVE), stack, origin),
        batch: Batch::default(),
        events: Vec::new(),
        event_ids: vec![None; header.attributes.len()],
        counted: HashMap::default(),
        kernel: RecordedKernel::default(),
        kernel_id: header.build_ids.get(KERNEL_MAP).cloned(),
        losses: Losses::default(),
    };
    let (sender, rounds) = std::sync::mpsc::sync_channel(4);
    let walked = std::thread::scope(|scope| {
        let walker = scope.spawn(|| records::in_order(source, &header, sender));
        for round in rounds.into_iter().take_while(|_| interrupt::check().is_ok()) {
            for (index, pending) in round.iter().enumerate() {
                round.get(index + 2).inspect(|later| later.prefetch());
                reader.losses.damaged += u64::from(reader.take(pending).is_none());
            }
        }
        walker.join().unwrap_or_else(|_| Err(error!("its records could not be read")))
    });
    let walked = interrupt::check().and(walked)?;

    let Reader {
        converter,
        events,
        mut kernel,
        kernel_id,
        losses: Losses { in_rings, of_events, throttles, damaged },
        ..
    } = reader;
    let (id, is_this_boot) = (kernel_id.as_deref().map(hex), origin.is_this_boot);
    kernel.is_running = if id.is_some() { id == kernel::running().build_id } else { is_this_boot };
    kernel.is_same_boot = kernel.is_running && is_this_boot;
    kernel.kallsyms = kernel_id
        .filter(|_| !kernel.is_running)
        .and_then(|id| std::fs::read(in_perf_cache(&id)?.join("kallsyms")).ok());
    let mut imported = named(converter, events, info, (id, kernel))?;
    let diagnostics = &mut imported.profile.diagnostics;
    // Newer versions of perf tell of the same losses in both ways.
    diagnostics.add(
        "lost-samples",
        in_rings.max(of_events).min(i64::MAX as u64),
        "samples were dropped while perf recorded",
    );
    diagnostics.add("throttled", throttles, "pauses were made by the kernel, because samples came too fast");
    diagnostics.add(
        "lost-records",
        damaged + walked.unknown,
        "records are damaged or of no known event, and are left out",
    );
    diagnostics.add(
        "not-read",
        walked.has_trace.into(),
        "the file has a processor trace, which is not read; `perf inject --itrace` turns that into samples",
    );
    imported.count_cut(header.is_cut || walked.is_cut);
    Ok(imported)
}
