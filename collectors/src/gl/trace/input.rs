//! A trace's bytes, out of their container and a block at a time.

use super::partial;
use std::io::{self, Read};

const BLOCK: usize = 1 << 20;
/// apitrace writes blocks of 1 MB.
const LARGEST_BLOCK: usize = 64 << 20;
pub const SNAPPY_MAGIC: &[u8] = b"at";

/// Why reading stopped.
#[derive(Debug)]
pub enum Stop {
    /// The bytes ran out.
    End,
    Damaged(String),
}

pub type Parsed<T> = Result<T, Box<Stop>>;

#[cold]
pub fn damaged<T>(cause: impl Into<String>) -> Parsed<T> {
    Err(Stop::Damaged(cause.into()).into())
}

/// Reads the next block of the Snappy container as it is stored. It is empty at the end.
pub fn read_packed_block(file: &mut impl Read, packed: &mut Vec<u8>) -> io::Result<()> {
    packed.clear();
    let mut length = [0; 4];
    if file.read(&mut length[..1])? == 0 {
        return Ok(());
    }
    file.read_exact(&mut length[1..])?;
    let length = u32::from_le_bytes(length) as usize;
    if length <= LARGEST_BLOCK && file.take(length as u64).read_to_end(packed)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    match snap::raw::decompress_len(packed) {
        Ok(1..=LARGEST_BLOCK) => Ok(()),
        _ => Err(io::Error::other("a block has no valid length")),
    }
}

fn unpack(packed: &[u8], block: &mut Vec<u8>) -> io::Result<usize> {
    if packed.is_empty() {
        return Ok(0);
    }
    block.resize(snap::raw::decompress_len(packed)?.min(LARGEST_BLOCK), 0);
    Ok(snap::raw::Decoder::new().decompress(packed, block)?)
}

enum Container {
    Snappy { file: Box<dyn Read>, packed: Vec<u8> },
    Stream(Box<dyn Read>),
}

pub struct Input {
    container: Container,
    block: Vec<u8>,
    at: usize,
    /// The bytes in the blocks before.
    passed: u64,
    /// Whether the container ended where it should not have.
    pub is_cut: bool,
}

impl Input {
    pub fn new(mut file: impl Read + 'static) -> io::Result<Self> {
        let mut magic = Vec::new();
        (&mut file).take(2).read_to_end(&mut magic)?;
        let container = match &magic[..] {
            SNAPPY_MAGIC => Container::Snappy { file: Box::new(file), packed: Vec::new() },
            [0x1f, 0x8b] => Container::Stream(Box::new(flate2::read::MultiGzDecoder::new(
                io::Cursor::new(magic).chain(file),
            ))),
            [0x28, 0xb5] => {
                Container::Stream(Box::new(zstd::Decoder::new(io::Cursor::new(magic).chain(file))?))
            }
            // Brotli has no magic.
            _ => Container::Stream(Box::new(brotli_decompressor::Decompressor::new(
                io::Cursor::new(magic).chain(file),
                64 << 10,
            ))),
        };
        Ok(Self { container, block: Vec::new(), at: 0, passed: 0, is_cut: false })
    }

    /// How many unpacked bytes have been read.
    pub fn position(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// What is left of the block at hand.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.block[self.at..]
    }

    /// Passes over some of that.
    #[inline]
    pub fn skip(&mut self, length: usize) {
        self.at += length;
    }

    /// The bytes between two positions, if they are in the block at hand.
    pub fn between(&self, start: u64, end: u64) -> Option<&[u8]> {
        self.block.get(start.checked_sub(self.passed)? as usize..end.checked_sub(self.passed)? as usize)
    }

    #[cold]
    fn refill(&mut self) -> Parsed<()> {
        (self.passed, self.at) = (self.position(), 0);
        let filled = match &mut self.container {
            Container::Snappy { file, packed } => match read_packed_block(file, packed) {
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_cut = true;
                    unpack(&partial::whole_part(packed), &mut self.block)
                }
                read => read.and_then(|()| unpack(packed, &mut self.block)),
            },
            Container::Stream(stream) => {
                self.block.resize(BLOCK, 0);
                stream.read(&mut self.block)
            }
        };
        self.block.truncate(*filled.as_ref().unwrap_or(&0));
        match filled {
            Ok(1..) => Ok(()),
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => damaged(cause.to_string()),
            ended => {
                self.is_cut |= ended.is_err();
                Err(Stop::End.into())
            }
        }
    }

    #[inline]
    pub fn byte(&mut self) -> Parsed<u8> {
        if self.at == self.block.len() {
            self.refill()?;
        }
        self.at += 1;
        Ok(self.block[self.at - 1])
    }

    #[inline]
    pub fn uint(&mut self) -> Parsed<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        damaged("a number does not end")
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        if let Some(&bytes) = self.block[self.at..].first_chunk() {
            self.at += N;
            return Ok(bytes);
        }
        let mut bytes = [0; N];
        bytes.iter_mut().try_for_each(|byte| self.byte().map(|read| *byte = read))?;
        Ok(bytes)
    }

    /// Passes the next `length` bytes to `take`, in as many pieces as they lie in.
    pub fn pieces(&mut self, mut length: u64, mut take: impl FnMut(&[u8])) -> Parsed<()> {
        while length > 0 {
            if self.at == self.block.len() {
                self.refill()?;
            }
            let piece = length.min((self.block.len() - self.at) as u64) as usize;
            take(&self.block[self.at..self.at + piece]);
            self.at += piece;
            length -= piece as u64;
        }
        Ok(())
    }

    /// A count or an id, which no real trace has above `most`.
    #[inline]
    pub fn bounded(&mut self, most: usize, what: &str) -> Parsed<usize> {
        match self.uint()? {
            number if number <= most as u64 => Ok(number as usize),
            number => damaged(format!("{what} is {number}, and the limit is {most}")),
        }
    }

    /// A name in a signature.
    pub fn name(&mut self) -> Parsed<String> {
        let (length, mut bytes) = (self.bounded(1 << 16, "the length of a name")?, Vec::new());
        self.pieces(length as u64, |piece| bytes.extend_from_slice(piece))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
