//! Sysprof's captures: samples, allocations, marks and counters.

use super::Source;
use super::builder::{Imported, event_id};
use super::cursor::Cursor;
use super::perf_data::{named, origin};
use super::spans::Spans;
use crate::arch;
use crate::cpu::Unwind;
use crate::cpu::convert::Converter;
use crate::cpu::record::{Batch, Capture, Cause, Record, ThreadId};
use crate::cpu::unwind::Registers;
use crate::procfs::{FileIdentity, Region};
use crate::symbols::{RecordedKernel, is_stand_in};
use foldhash::HashMap;
use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX};
use rprof_model::instruments::{Counter, Reading, Span};
use rprof_model::{Event, Frame, Info, Location, LocationId, Result, Text, error, unhex};
use std::collections::BTreeMap;
use std::io::Read;

const MAGIC: u32 = 0xfdca_975e;
const HEADER: usize = 256;
/// Runtimes make up addresses from here, and give them names.
const MADE_UP: u64 = 0xe000_0000_0000_0000;
const LARGEST_EMBEDDED_FILE: u64 = 256 << 20;

const SAMPLE: u8 = 2;
const MAP: u8 = 3;
const PROCESS: u8 = 4;
const FORK: u8 = 5;
const JITMAP: u8 = 7;
const DEFINE_COUNTERS: u8 = 8;
const SET_COUNTERS: u8 = 9;
const MARK: u8 = 10;
const FILE: u8 = 13;
const ALLOCATION: u8 = 14;
const TRACE: u8 = 16;

pub fn claims(head: &[u8]) -> bool {
    head.starts_with(&MAGIC.to_le_bytes())
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    cpu: u16,
    pid: i32,
    time: i64,
    kind: u8,
    body: Cursor<'a>,
}

fn next_entry<'a>(file: &mut Cursor<'a>) -> Option<Entry<'a>> {
    let mut rest = *file;
    let (length, cpu, pid, time, kind) =
        (rest.u16()?, rest.u16()?, rest.i32()?, rest.i64()?, rest.take(8)?[0]);
    let body = rest.part(usize::from(length).checked_sub(24)?)?;
    *file = rest;
    Some(Entry { cpu, pid, time, kind, body })
}

/// A file that is embedded, plain or compressed.
fn embedded(entries: &[Entry<'_>], name: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut is_packed) = (Vec::new(), false);
    for mut body in entries.iter().filter(|entry| entry.kind == FILE).map(|entry| entry.body) {
        let (_, length, path) = (body.u16()?, body.u16()?, body.text(256)?);
        if path.trim_end_matches(".gz") == name {
            is_packed = path.ends_with(".gz");
            bytes.extend_from_slice(body.take(length.into())?);
        }
    }
    let mut unpacked = Vec::new();
    is_packed.then(|| {
        flate2::read::GzDecoder::new(&*bytes).take(LARGEST_EMBEDDED_FILE).read_to_end(&mut unpacked)
    });
    Some(if is_packed { unpacked } else { bytes }).filter(|bytes| !bytes.is_empty())
}

/// The names that the capture has for code: by process and first address, the end and the name.
type Names = BTreeMap<(i32, u64), (u64, Text)>;

fn bundled_names(entries: &[Entry<'_>], order: Cursor<'_>) -> Names {
    let bytes = embedded(entries, "__symbols__").unwrap_or_default();
    let (mut table, mut texts) = (order.over(&bytes), HashMap::<u32, Text>::default());
    let next = || {
        let (start, end, pid, offset, _) =
            (table.u64()?, table.u64()?, table.i32()?, table.u32()?, table.take(8)?);
        let name = bytes.get(offset as usize..).filter(|_| end != 0)?;
        Some((
            (pid, start),
            (
                end,
                texts
                    .entry(offset)
                    .or_insert_with(|| order.over(&name[..name.len().min(1 << 16)]).terminated().into())
                    .clone(),
            ),
        ))
    };
    let mut names: Names = std::iter::from_fn(next).collect();
    for mut body in entries.iter().filter(|entry| entry.kind == JITMAP).map(|entry| entry.body) {
        let made_up = (0..body.u32().unwrap_or(0)).map_while(|_| Some((body.u64()?, body.terminated())));
        names
            .extend(made_up.map(|(address, name)| ((-1, address), (address.saturating_add(1), name.into()))));
    }
    names
}

struct Reader {
    converter: Converter,
    batch: Batch,
    events: Vec<Event>,
    names: Names,
    renamed: HashMap<LocationId, Text>,
    spans: Spans,
    /// By the capture's id: ours, the category, and whether its values are floats.
    counters: HashMap<u32, (u32, String, bool)>,
}

impl Reader {
    fn map(&mut self, pid: i32, region: Region) {
        self.converter.take(
            0,
            Record::Map { pid, region: region.into(), is_new: false },
            &self.batch,
            &[],
            Unwind::FramePointers,
        );
    }

    fn stack(
        &mut self,
        entry: &Entry<'_>,
        tid: i32,
        mut addresses: Cursor<'_>,
        (name, unit): (&str, &str),
        weight: i64,
    ) {
        self.batch.clear();
        let (mut is_kernel, mut user, pid) = (false, Vec::new(), entry.pid);
        while let Some(address) = addresses.u64() {
            match address {
                PERF_CONTEXT_MAX.. => is_kernel = address == PERF_CONTEXT_KERNEL,
                _ if is_kernel => self.batch.addresses.push(address),
                _ => user.push(address),
            }
        }
        for (index, address) in user.iter_mut().enumerate() {
            let is_made_up = *address >> 60 == MADE_UP >> 60;
            let owner = if is_made_up { -1 } else { pid };
            let name = self
                .names
                .range((owner, 0)..=(owner, *address))
                .next_back()
                .filter(|(_, (end, _))| *address < *end)
                .map(|(_, (_, name))| name.clone());
            // The converter looks one byte back from a caller's address, which a made-up one must not be.
            let place = address.wrapping_sub((index > 0 && !is_made_up).into());
            *address = address.wrapping_add((index > 0 && is_made_up).into());
            if is_made_up && self.converter.locate(pid, place).is_none() {
                self.map(
                    pid,
                    Region {
                        start: MADE_UP,
                        end: MADE_UP + (1 << 60),
                        offset: 0,
                        path: "//anon".into(),
                        identity: FileIdentity::Inode(0),
                    },
                );
            }
            self.renamed.extend(name.and_then(|name| Some((self.converter.locate(pid, place)?, name))));
        }
        let kernel = 0..self.batch.addresses.len();
        self.batch.addresses.extend(user.iter().skip(1));
        let registers =
            user.first().map(|&address| self.batch.push_registers(Registers::new(arch::NATIVE, address, 0)));
        let id = event_id(&mut self.events, name, unit);
        let (thread, cause) =
            (ThreadId { pid, tid: if tid > 0 { tid } else { pid } }, Cause::Event { id, weight });
        let (cpu, chain) = ((entry.cpu as i16).try_into().ok(), kernel.end..self.batch.addresses.len());
        let capture = Capture { thread, cpu, cause, kernel, chain, registers, stack: 0..0 };
        self.converter.take(entry.time, Record::Capture(capture), &self.batch, &[], Unwind::FramePointers);
    }

    fn set_counter(&mut self, entry: &Entry<'_>, id: u32, bits: u64) {
        if let Some((counter, category, is_float)) = self.counters.get(&id) {
            let values = vec![(*counter, if *is_float { f64::from_bits(bits) } else { bits as i64 as f64 })];
            let (context, pid) = (Some(category.clone()), (entry.pid > 0).then_some(entry.pid.into()));
            self.spans.log.readings.push(Reading {
                context,
                pid,
                time: entry.time,
                values,
                ..Reading::default()
            });
        }
    }

    fn take(&mut self, entry: &Entry<'_>) -> Option<()> {
        let (mut body, thread) = (entry.body, ThreadId { pid: entry.pid, tid: entry.pid });
        let mut tell =
            |record| self.converter.take(entry.time, record, &self.batch, &[], Unwind::FramePointers);
        match entry.kind {
            SAMPLE | TRACE => {
                let (count, _, tid) = (body.u16()?, body.u16()?, body.i32()?);
                let name = if entry.kind == SAMPLE { "samples" } else { "traces" };
                self.stack(entry, tid, body.part(8 * usize::from(count))?, (name, "count"), 1);
            }
            ALLOCATION => {
                if let (_, size @ 1.., tid, count, _) =
                    (body.u64()?, body.i64()?, body.i32()?, body.u16()?, body.u16()?)
                {
                    self.stack(
                        entry,
                        tid,
                        body.part(8 * usize::from(count))?,
                        ("allocations", "bytes"),
                        size,
                    );
                }
            }
            MAP => {
                let (start, end, offset, inode, path) =
                    (body.u64()?, body.u64()?, body.u64()?, body.u64()?, body.terminated());
                let id = body.terminated().strip_prefix('@').and_then(unhex);
                let identity =
                    id.filter(|id| !id.is_empty()).map_or(FileIdentity::Inode(inode), FileIdentity::BuildId);
                self.map(
                    entry.pid,
                    Region {
                        start,
                        end: end.max(start),
                        offset,
                        path: Region::clean_path(path.as_bytes()),
                        identity,
                    },
                );
            }
            PROCESS => {
                let command = body.terminated();
                let program = command.split(' ').next().unwrap_or_default();
                let name =
                    if program.starts_with(['/', '.']) { program.rsplit('/').next()? } else { program };
                tell(Record::Name { thread, name: name.into(), is_exec: false });
            }
            FORK => tell(Record::Fork {
                child: body.i32().map(|pid| ThreadId { pid, tid: pid })?,
                parent: thread,
            }),
            MARK => {
                let (duration, group, name) = (body.i64()?.max(0), body.text(24)?, body.text(40)?);
                let (timer, pid) =
                    (self.spans.name(Some(&group), &name), (entry.pid > 0).then_some(entry.pid.into()));
                self.spans.log.spans.push(Span { timer, pid, time: entry.time, duration, ..Span::default() });
            }
            DEFINE_COUNTERS => {
                for _ in 0..(body.u16()?, body.take(6)?).0 {
                    let (category, name, _, packed, _) =
                        (body.text(32)?, body.text(32)?, body.take(52)?, body.u32()?, body.u64()?);
                    let (id, kind) = if body.is_big_endian {
                        (packed >> 8, packed & 0xff)
                    } else {
                        (packed & 0xff_ffff, packed >> 24)
                    };
                    self.counters.insert(
                        id,
                        (
                            self.spans.counter(Counter { name, unit: None, is_level: true }),
                            category,
                            kind == 1,
                        ),
                    );
                }
            }
            SET_COUNTERS => {
                for _ in 0..(body.u16()?, body.take(6)?).0 {
                    let mut ids = body.part(32)?;
                    for _ in 0..8 {
                        self.set_counter(entry, ids.u32()?, body.u64()?);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

pub fn read(source: &Source<'_>) -> Result<Imported> {
    let (header, rest) =
        source.bytes.split_at_checked(HEADER).ok_or_else(|| error!("it ends inside its header"))?;
    let mut file = Cursor { rest, is_big_endian: header[5] == 0 };
    let mut entries: Vec<_> = std::iter::from_fn(|| next_entry(&mut file)).collect();
    let kernel = RecordedKernel {
        kallsyms: embedded(&entries, "/proc/kallsyms"),
        is_same_boot: true,
        ..RecordedKernel::default()
    };
    let mut reader = Reader {
        // A capture does not name its machine, so a file counts if it has the inode and has not changed since.
        converter: Converter::for_file(
            arch::NATIVE,
            0,
            crate::cpu::modules::Origin { is_this_boot: false, ..origin(source, true) },
        ),
        batch: Batch::default(),
        events: Vec::new(),
        names: bundled_names(&entries, file),
        renamed: HashMap::default(),
        spans: Spans::default(),
        counters: HashMap::default(),
    };
    // Sysprof itself takes each process's mappings as they are at the end.
    entries.sort_by_key(|entry| (![MAP, PROCESS, FORK, DEFINE_COUNTERS].contains(&entry.kind), entry.time));
    let damaged = entries.iter().filter(|entry| reader.take(entry).is_none()).count();
    let info = Info { date: file.over(&header[8..72]).terminated(), ..Info::default() };
    let mut imported = named(reader.converter, reader.events, info, (None, kernel))?;
    let better = |((id, frames), location): ((LocationId, &[Frame]), &Location)| match (
        location,
        reader.renamed.get(&id),
    ) {
        (Location::Code { module, .. }, Some(name))
            if is_stand_in(&frames[0].symbol, &imported.profile.modules[*module as usize].name) =>
        {
            vec![Frame::named(name.clone())]
        }
        _ => frames.to_vec(),
    };
    imported.symbols =
        (0..).zip(imported.symbols.iter()).zip(&imported.profile.locations).map(better).collect();
    imported.profile.diagnostics.add("lost-records", damaged as u64, "records are damaged, and are left out");
    imported.count_cut(file.rest.iter().any(|&byte| byte != 0));
    Ok(Imported { log: reader.spans.nested(), ..imported })
}
