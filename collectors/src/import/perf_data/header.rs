//! What a `perf.data` says of its events, its machine and its binaries. A file has that in sections,
//! and a pipe among its records.

use super::records::{Record, next_record};
use crate::cpu::perf::event::name_of;
use crate::import::cursor::Cursor;
use byteorder::{BigEndian, LittleEndian};
use foldhash::HashMap;
use linux_perf_event_reader::{Endianness, PerfEventAttr, RecordParseInfo, SampleFormat, SamplingPolicy};
use rprof_model::{Info, Result, error};
use std::ops::Range;

const PIPE_HEADER: usize = 16;
const MOST_ATTRIBUTES: usize = 1024;

/// An event.
pub struct Attribute {
    pub name: String,
    pub is_clock: bool,
    /// For the parser, which is told only of the fields that we use.
    pub info: RecordParseInfo,
    pub sample_type: u64,
    pub read_format: u64,
    /// The weight of a sample that states none.
    pub period: u64,
    pub stack: u32,
}

#[derive(Default)]
pub struct Header {
    pub is_big_endian: bool,
    pub attributes: Vec<Attribute>,
    pub by_id: HashMap<u64, usize>,
    /// By path.
    pub build_ids: HashMap<String, Vec<u8>>,
    pub info: Info,
    /// Where the records are.
    pub data: Range<usize>,
    pub is_cut: bool,
    is_one_of_a_folder: bool,
}

fn string(cursor: &mut Cursor<'_>) -> Option<String> {
    cursor.u32().and_then(|length| cursor.text(length as usize))
}

impl Header {
    /// Takes an attribute from the start of `cursor`.
    fn add_attribute(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let mut fields = *cursor;
        let (kind, size, config) = (fields.u32()?, fields.u32()?, fields.u64()?);
        let (_, sample_type, read_format) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let mut bytes = cursor
            .take((size as usize).max(64))
            .filter(|_| self.attributes.len() < MOST_ATTRIBUTES)?
            .to_vec();
        // The parser refuses events that are newer than it is, and takes any raw one.
        let length = bytes.len() as u32;
        bytes[..8].copy_from_slice(
            &[4, length]
                .map(|word| if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() })
                .concat(),
        );
        let (parsed, order) = match self.is_big_endian {
            true => (PerfEventAttr::parse::<_, BigEndian>(&*bytes), Endianness::BigEndian),
            false => (PerfEventAttr::parse::<_, LittleEndian>(&*bytes), Endianness::LittleEndian),
        };
        let mut attribute = parsed.ok()?.0;
        let up_to_the_stack = SampleFormat::from_bits_truncate(2 * SampleFormat::STACK_USER.bits() - 1);
        attribute.sample_format &= (up_to_the_stack - SampleFormat::READ) | SampleFormat::IDENTIFIER;
        let period = match attribute.sampling_policy {
            SamplingPolicy::Period(period) => Some(period.get()),
            SamplingPolicy::Frequency(frequency) => (self.info.freq.get_or_insert(frequency), None).1,
            SamplingPolicy::NoSampling => None,
        };
        let is_clock = kind == 1
            && config < 2
            && (period.is_some() || attribute.sample_format.contains(SampleFormat::PERIOD));
        let (name, info, stack) =
            (name_of(kind, config), RecordParseInfo::new(&attribute, order), attribute.sample_stack_user);
        self.attributes.push(Attribute {
            name,
            is_clock,
            info,
            sample_type,
            read_format,
            period: period.unwrap_or(1),
            stack,
        });
        Some(())
    }

    fn add_ids(&mut self, mut ids: Cursor<'_>) {
        let attribute = self.attributes.len() - 1;
        self.by_id.extend(std::iter::from_fn(|| ids.u64()).map(|id| (id, attribute)));
    }

    fn add_build_id(&mut self, Record { misc, mut body, .. }: Record<'_>) -> Option<()> {
        const HAS_SIZE: u16 = 1 << 15;
        let (_pid, padded) = (body.i32()?, body.take(24)?);
        // Older files pad a short id with zeroes.
        let guessed =
            [8, 16].into_iter().find(|&size| padded[size..20].iter().all(|&byte| byte == 0)).unwrap_or(20);
        let id = padded.get(..if misc & HAS_SIZE != 0 { padded[20].into() } else { guessed })?;
        // A kernel with a vmlinux is listed by that file's path.
        let path = Some(body.terminated())
            .filter(|path| misc & 7 != 1 || !path.contains("vmlinux"))
            .unwrap_or(super::KERNEL_MAP.into());
        self.build_ids.insert(path, id.into());
        Some(())
    }

    fn add_feature(&mut self, feature: u64, mut body: Cursor<'_>) -> Option<()> {
        match feature {
            2 => {
                std::iter::from_fn(|| next_record(&mut body)).for_each(|record| _ = self.add_build_id(record))
            }
            3 => self.info.host = string(&mut body)?,
            4 => self.info.kernel = string(&mut body)?,
            6 => self.info.arch = string(&mut body)?,
            7 => self.info.cpus = body.u32().and(body.u32())?,
            11 => {
                self.info.command =
                    Some((0..body.u32()?).map_while(|_| string(&mut body)).collect::<Vec<_>>().join(" "))
            }
            12 => {
                let (count, size) = (body.u32()?, body.u32()?);
                for index in 0..count as usize {
                    let (_, ids, name) = (body.take(size as usize)?, body.u32()?, string(&mut body)?);
                    let by_id =
                        body.part(8 * ids as usize)?.u64().and_then(|id| self.by_id.get(&id).copied());
                    if !name.is_empty() {
                        self.attributes.get_mut(by_id.unwrap_or(index))?.name = name;
                    }
                }
            }
            24 => self.is_one_of_a_folder = true,
            _ => {}
        }
        Some(())
    }

    fn read_pipe(&mut self, mut records: Cursor<'_>) -> Option<()> {
        while let Some(mut record) = next_record(&mut records) {
            match record.kind {
                64 => self.add_attribute(&mut record.body).map(|()| self.add_ids(record.body))?,
                67 => _ = self.add_build_id(record),
                78 => {
                    const NAME: u64 = 2;
                    if let (Some(NAME), Some(&attribute)) =
                        (record.body.u64(), record.body.u64().and_then(|id| self.by_id.get(&id)))
                    {
                        self.attributes[attribute].name = record.body.terminated();
                    }
                }
                80 => _ = record.body.u64().and_then(|feature| self.add_feature(feature, record.body)),
                _ => {}
            }
        }
        Some(())
    }

    fn read_file(&mut self, whole: Cursor<'_>, mut header: Cursor<'_>) -> Option<()> {
        let range = |cursor: &mut Cursor<'_>| {
            let (offset, size) = (cursor.u64()? as usize, cursor.u64()? as usize);
            Some(offset..offset.checked_add(size)?)
        };
        let section = |cursor: &mut Cursor<'_>| whole.rest.get(range(cursor)?).map(|bytes| whole.over(bytes));
        let (size, mut attributes, data) =
            (header.u64()? as usize, section(&mut header)?, range(&mut header)?);
        while let Some(mut entry) = attributes.part(size.max(1)) {
            let ids = &mut whole.over(entry.rest.last_chunk::<16>()?);
            self.add_attribute(&mut entry)?;
            section(ids).inspect(|&ids| self.add_ids(ids));
        }
        // perf writes the size last, and the sections after the records.
        self.is_cut = data.is_empty() || data.end > whole.rest.len();
        self.data = data.start.min(whole.rest.len())..if self.is_cut { whole.rest.len() } else { data.end };
        let (mut table, flags) =
            (whole.over(&whole.rest[self.data.end..]), header.take(16).and(header.u64()).unwrap_or(0));
        for feature in (0..64).filter(|feature| flags >> feature & 1 == 1) {
            self.is_cut |= section(&mut table).map(|body| self.add_feature(feature, body)).is_none();
        }
        Some(())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let whole = Cursor { rest: bytes, is_big_endian: bytes.starts_with(b"2ELIFREP") };
        let (mut header, mut fields) =
            (Self { is_big_endian: whole.is_big_endian, ..Self::default() }, whole);
        let read = if fields.take(8).and(fields.u64()) == Some(PIPE_HEADER as u64) {
            header.data = PIPE_HEADER..bytes.len();
            header.read_pipe(fields)
        } else {
            header.read_file(whole, fields)
        };
        if header.is_one_of_a_folder {
            return Err(error!("its samples are in the files beside it")
                .help("join them with `perf inject -i FOLDER -o FILE`"));
        }
        read.filter(|()| !header.attributes.is_empty())
            .ok_or_else(|| error!("its header is damaged or cut short, so its events are not known"))?;
        Ok(header)
    }
}
