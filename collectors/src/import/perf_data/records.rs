//! Walks the records of a `perf.data`, unpacks those that are compressed, and puts them in time order.

use super::header::Header;
use crate::import::Source;
use crate::import::cursor::Cursor;
use linux_perf_event_reader::{RawData, RawEventRecord, RecordType};
use rprof_model::{Context, Result, error};
use std::borrow::Cow;
use std::sync::mpsc::SyncSender;
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

const TRACING_DATA: u32 = 66;
const FINISHED_ROUND: u32 = 68;
const AUXTRACE: u32 = 71;
const COMPRESSED: u32 = 81;
/// It starts with its length, since it is padded.
const COMPRESSED_2: u32 = 83;
/// Those from here up are perf's own, and not the kernel's.
const FIRST_OF_PERF: u32 = 64;

/// The records that are passed on at a time, at least.
const BATCH: usize = 256;
/// In a file with no rounds, the older half is passed on when so many bytes are held.
const MOST_HELD: usize = 128 << 20;
/// The mapping is let go of in steps of this size, and this far behind.
const STEP: usize = 32 << 20;
/// Stacks that are mostly zeroes shrink a few hundred times.
const HIGHEST_RATIO: usize = 2000;

pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: Cursor<'a>,
}

/// The next record, if all of it is there.
#[inline]
pub fn next_record<'a>(records: &mut Cursor<'a>) -> Option<Record<'a>> {
    let mut rest = *records;
    let (kind, misc, size) = (rest.u32()?, rest.u16()?, rest.u16()?);
    let body = rest.part(usize::from(size).checked_sub(8)?)?;
    // These two are followed by data that their size leaves out.
    match kind {
        TRACING_DATA => rest.take(({ body }.u32()? as usize).next_multiple_of(8))?,
        AUXTRACE => rest.take({ body }.u64()? as usize)?,
        _ => &[],
    };
    *records = rest;
    Some(Record { kind, misc, body })
}

/// A record of the kernel's, on its way to the converter.
pub struct Pending<'a> {
    pub time: u64,
    pub kind: u32,
    pub misc: u16,
    pub attribute: usize,
    pub body: Cow<'a, [u8]>,
}

#[derive(Default)]
pub struct Walked {
    pub is_cut: bool,
    pub has_trace: bool,
    /// Samples of an event that the header does not list.
    pub unknown: u64,
}

struct Sorter<'a, 'h> {
    header: &'h Header,
    sender: SyncSender<Vec<Pending<'a>>>,
    pending: Vec<Pending<'a>>,
    held: usize,
    /// The latest time so far, and that at the end of the round before.
    latest: u64,
    settled: u64,
    walked: Walked,
}

impl<'a> Sorter<'a, '_> {
    #[inline]
    fn add(&mut self, kind: u32, misc: u16, body: Cow<'a, [u8]>) -> Result<()> {
        if kind == FINISHED_ROUND {
            // A round takes all that each ring held, so nothing older than the round before can follow.
            let settled = std::mem::replace(&mut self.settled, self.latest);
            return if self.pending.len() < BATCH { Ok(()) } else { self.pass_on(|_| settled) };
        }
        self.walked.has_trace |= kind == AUXTRACE;
        if kind >= FIRST_OF_PERF {
            return Ok(());
        }
        let attributes = &self.header.attributes;
        let raw = |attribute: usize| {
            RawEventRecord::new(RecordType(kind), misc, RawData::Single(&body), attributes[attribute].info)
        };
        let attribute = match (attributes.len() > 1)
            .then(|| raw(0).id())
            .flatten()
            .map(|id| self.header.by_id.get(&id))
        {
            Some(None) if kind == RecordType::SAMPLE.0 => {
                self.walked.unknown += 1;
                return Ok(());
            }
            attribute => attribute.flatten().copied().unwrap_or(0),
        };
        let time = raw(attribute).timestamp().unwrap_or(self.latest);
        self.latest = self.latest.max(time);
        self.held += size_of::<Pending<'_>>() + if matches!(body, Cow::Owned(_)) { body.len() } else { 0 };
        self.pending.push(Pending { time, kind, misc, attribute, body });
        if self.held > MOST_HELD { self.pass_on(|sorted| sorted[sorted.len() / 2].time) } else { Ok(()) }
    }

    fn pass_on(&mut self, until: impl FnOnce(&[Pending<'a>]) -> u64) -> Result<()> {
        self.pending.sort_by_key(|pending| pending.time);
        let (until, count) = (until(&self.pending), self.pending.len());
        let later = self.pending.split_off(self.pending.partition_point(|pending| pending.time <= until));
        self.held = self.held / count.max(1) * later.len();
        self.sender
            .send(std::mem::replace(&mut self.pending, later))
            .map_err(|_| rprof_model::Error::interrupted())
    }
}

impl Pending<'_> {
    /// Asks for what the converter will read, which no cache has: its start, with the top of any stack, and its end.
    pub fn prefetch(&self) {
        let lines = self.body.iter().step_by(64).take(40).chain(self.body.last());
        lines.for_each(|byte| crate::arch::prefetch(byte));
    }
}

/// The compressed records are one stream, and a record in it may span two of them.
struct Unpacker {
    decoder: Decoder<'static>,
    bytes: Vec<u8>,
    room: usize,
}

impl Unpacker {
    fn take(&mut self, packed: Cursor<'_>, sorter: &mut Sorter<'_, '_>) -> Result<()> {
        let mut input = InBuffer::around(packed.rest);
        loop {
            let before = self.bytes.len();
            self.bytes.reserve(1 << 18);
            self.decoder
                .run(&mut input, &mut OutBuffer::around_pos(&mut self.bytes, before))
                .context(|| "cannot unpack its records")?;
            let is_drained = input.pos() == packed.rest.len() && self.bytes.len() < self.bytes.capacity();
            self.room = self
                .room
                .checked_sub(self.bytes.len() - before)
                .ok_or_else(|| error!("its records unpack to over {HIGHEST_RATIO} times its size"))?;
            let mut records = packed.over(&self.bytes);
            while let Some(Record { kind, misc, body }) = next_record(&mut records) {
                sorter.add(kind, misc, body.rest.to_vec().into())?;
            }
            if records.rest.len() > usize::from(u16::MAX) {
                return Err(error!("a compressed record has no valid size"));
            }
            self.bytes.drain(..self.bytes.len() - records.rest.len());
            if is_drained {
                return Ok(());
            }
        }
    }
}

pub fn in_order<'a>(
    source: &Source<'a>,
    header: &Header,
    sender: SyncSender<Vec<Pending<'a>>>,
) -> Result<Walked> {
    let mut sorter = Sorter {
        header,
        sender,
        pending: Vec::new(),
        held: 0,
        latest: 0,
        settled: 0,
        walked: Walked::default(),
    };
    let room = source.bytes.len().saturating_mul(HIGHEST_RATIO);
    let mut unpacker = Unpacker {
        decoder: Decoder::new().context(|| "cannot unpack its records")?,
        bytes: Vec::new(),
        room,
    };
    let (mut records, mut released) =
        (Cursor { rest: &source.bytes[header.data.clone()], is_big_endian: header.is_big_endian }, 0);
    while let Some(Record { kind, misc, mut body }) = next_record(&mut records) {
        let offset = header.data.end - records.rest.len();
        // Samples are nearly all of one size.
        records.rest.get(3 * (body.rest.len() + 8)).inspect(|&header| crate::arch::prefetch(header));
        let taken = match kind {
            COMPRESSED => unpacker.take(body, &mut sorter),
            COMPRESSED_2 => match body.u64().and_then(|length| body.part(length as usize)) {
                Some(packed) => unpacker.take(packed, &mut sorter),
                None => Err(error!("a compressed record has no valid size")),
            },
            _ => sorter.add(kind, misc, body.rest.into()),
        };
        taken.map_err(|error| error.within(format!("before byte {offset}")))?;
        if offset > released + 2 * STEP {
            source.release(released..released + STEP);
            released += STEP;
        }
    }
    sorter.walked.is_cut = !records.rest.is_empty() || !unpacker.bytes.is_empty();
    sorter.pass_on(|_| u64::MAX)?;
    Ok(sorter.walked)
}
