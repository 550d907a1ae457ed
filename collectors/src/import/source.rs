//! A file's bytes, unpacked if they are compressed. They are mapped, so they take no heap.

use crate::symbols::binary::map;
use memmap2::{Mmap, UncheckedAdvice};
use rprof_model::{Context, Error, Result, error, interrupt};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::ops::Range;
use std::path::Path;

/// A format is told from so many bytes.
const HEAD: usize = 256 << 10;
/// The most that is unpacked, or taken from a pipe.
const LARGEST: u64 = 16 << 30;
/// Real profiles shrink by less than this, so more is refused once it passes [`SMALL`].
const HIGHEST_RATIO: u64 = 500;
const SMALL: u64 = 512 << 20;

/// What a reader is given.
#[derive(Clone, Copy, Default)]
pub struct Source<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// Where it is.
    pub path: Option<&'a Path>,
    /// The program that the user says it is of.
    pub binary: Option<&'a Path>,
    /// What holds the bytes.
    pub map: Option<&'a Mmap>,
}

impl Source<'_> {
    /// The part that a format is told from.
    pub fn head(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(HEAD)]
    }

    /// Says that some bytes are done with, so that they stop counting as our memory.
    pub fn release(&self, range: Range<usize>) {
        // SAFETY: the mapping is a shared one of a file, so a later read brings the same bytes back.
        self.map.map(|map| unsafe {
            map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        });
    }
}

/// A file's content.
pub struct Unpacked {
    map: Option<Mmap>,
    /// Whether its compression ended early.
    pub is_cut: bool,
}

/// A temporary file that takes no more than it should.
struct Sink<'a> {
    file: File,
    head: Vec<u8>,
    room: u64,
    check: &'a dyn Fn(&[u8]) -> Result<()>,
    refusal: Option<Error>,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut take = || {
            interrupt::check()?;
            let too_large = || {
                error!("it unpacks to over {} GB, or over {HIGHEST_RATIO} times its size", LARGEST >> 30)
                    .help("unpack it first")
            };
            self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
            if self.head.len() < HEAD {
                self.head.extend(bytes.iter().take(HEAD - self.head.len()));
                if self.head.len() == HEAD {
                    (self.check)(&self.head)?;
                }
            }
            self.file.write_all(bytes).context(|| "cannot write a temporary file")
        };
        self.refusal = take().err();
        if self.refusal.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Unpack = fn(&[u8], &mut Sink<'_>) -> io::Result<u64>;

/// Each compression's first bytes.
const PACKINGS: [(&[u8], Unpack); 4] = [
    (b"\x1f\x8b", |bytes, sink| io::copy(&mut flate2::bufread::MultiGzDecoder::new(bytes), sink)),
    (b"\x28\xb5\x2f\xfd", |bytes, sink| io::copy(&mut zstd::Decoder::with_buffer(bytes)?, sink)),
    (b"BZh", |bytes, sink| io::copy(&mut bzip2::bufread::MultiBzDecoder::new(bytes), sink)),
    (b"\xfd7zXZ\0", |bytes, sink| io::copy(&mut lzma_rust2::XzReader::new(bytes, true), sink)),
];

impl Unpacked {
    fn filled(
        room: u64,
        check: &dyn Fn(&[u8]) -> Result<()>,
        fill: impl FnOnce(&mut Sink<'_>) -> io::Result<u64>,
    ) -> Result<Self> {
        let file = tempfile::tempfile().context(|| "cannot make a temporary file")?;
        let mut sink = Sink { file, head: Vec::new(), room, check, refusal: None };
        let is_cut = match (fill(&mut sink), sink.refusal) {
            (_, Some(refusal)) => return Err(refusal),
            (Err(cause), _) if cause.kind() == io::ErrorKind::UnexpectedEof => true,
            (filled, _) => filled.map(|_| false).context(|| "cannot unpack it")?,
        };
        Ok(Self { map: map(&sink.file), is_cut })
    }

    /// `check` sees the start of what is being unpacked, and can refuse the rest.
    pub fn of(file: File, check: &dyn Fn(&[u8]) -> Result<()>) -> Result<Self> {
        let packing = |bytes: &[u8]| {
            PACKINGS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, unpack)| unpack)
        };
        let whole = match map(&file).filter(|map| !map.is_empty()) {
            Some(map) => Self { map: Some(map), is_cut: false },
            None => {
                let check = |head: &[u8]| if packing(head).is_some() { Ok(()) } else { check(head) };
                Self::filled(LARGEST, &check, |sink| {
                    io::copy(&mut BufReader::with_capacity(HEAD, file), sink)
                })?
            }
        };
        let bytes = whole.source().bytes;
        match packing(bytes) {
            Some(unpack) => {
                Self::filled((bytes.len() as u64 * HIGHEST_RATIO).clamp(SMALL, LARGEST), check, |sink| {
                    unpack(bytes, sink)
                })
            }
            None => Ok(whole),
        }
    }

    /// Its bytes.
    pub fn source(&self) -> Source<'_> {
        Source { bytes: self.map.as_deref().unwrap_or_default(), map: self.map.as_ref(), ..Source::default() }
    }
}
