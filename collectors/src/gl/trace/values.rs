//! Reads a trace's values, and writes each as `apitrace dump` does.

use super::input::{Input, Parsed, damaged};
use foldhash::HashMap;
use std::fmt::Write;
use std::rc::Rc;

pub const MOST_SIGNATURES: usize = 1 << 16;
const DEEPEST: usize = 64;
/// The most text that one call may come to. Blobs take none.
const LONGEST_TEXT: usize = 64 << 20;

/// Signatures by id. Each is written only at its first use.
pub struct Signatures<T>(Vec<Option<T>>);

impl<T> Default for Signatures<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Signatures<T> {
    /// Reads an id, and the signature too if that is new.
    #[inline]
    pub fn read(
        &mut self,
        input: &mut Input,
        define: impl FnOnce(&mut Input) -> Parsed<T>,
    ) -> Parsed<(usize, &T)> {
        let id = input.bounded(MOST_SIGNATURES, "a signature's id")?;
        if id >= self.0.len() {
            self.0.resize_with(id + 1, || None);
        }
        Ok((
            id,
            match &mut self.0[id] {
                Some(known) => known,
                slot => slot.insert(define(input)?),
            },
        ))
    }
}

/// A count, and then so many of something.
pub fn list<T>(input: &mut Input, mut item: impl FnMut(&mut Input) -> Parsed<T>) -> Parsed<Vec<T>> {
    (0..input.bounded(MOST_SIGNATURES, "the size of a signature")?).map(|_| item(input)).collect()
}

fn signed(input: &mut Input) -> Parsed<i64> {
    match input.byte()? {
        3 => Ok((input.uint()? as i64).wrapping_neg()),
        4 => Ok(input.uint()? as i64),
        other => damaged(format!("an enum has a value of type {other}")),
    }
}

/// The size of a call's blobs, and their CRC-32 so far.
pub type Data = Option<(u64, u32)>;

pub struct Values {
    version: u64,
    enums: Signatures<HashMap<i64, String>>,
    /// Before version 3, an enum's signature is its one value.
    constants: Signatures<String>,
    bitmasks: Signatures<Vec<(String, u64)>>,
    structs: Signatures<Rc<[String]>>,
    /// The text of recent floats, by a hash of their bits. Few of a trace's floats are new.
    floats: Vec<(u64, String)>,
}

impl Values {
    pub fn new(version: u64) -> Self {
        let (enums, constants, bitmasks, structs) = Default::default();
        Self { version, enums, constants, bitmasks, structs, floats: vec![(0, String::new()); 1 << 12] }
    }

    pub fn read(
        &mut self,
        input: &mut Input,
        text: &mut String,
        data: &mut Data,
        depth: usize,
    ) -> Parsed<()> {
        if depth > DEEPEST || text.len() > LONGEST_TEXT {
            return damaged("a value is nested too deep or is too long");
        }
        match input.byte()? {
            0 => *text += "NULL",
            1 => *text += "false",
            2 => *text += "true",
            3 => *text += itoa::Buffer::new().format((input.uint()? as i64).wrapping_neg()),
            4 => *text += itoa::Buffer::new().format(input.uint()?),
            5 => self.float(f32::from_le_bytes(input.array()?).into(), 7, text),
            6 => self.float(f64::from_le_bytes(input.array()?), 16, text),
            7 => {
                let (length, mut bytes) =
                    (input.bounded(LONGEST_TEXT, "the length of a string")?, Vec::new());
                input.pieces(length as u64, |piece| bytes.extend_from_slice(piece))?;
                quote(bytes.into_iter().map(u32::from), text);
            }
            8 => {
                let (length, (size, crc)) = (input.uint()?, data.get_or_insert_default());
                let mut hasher = crc32fast::Hasher::new_with_initial(*crc);
                input.pieces(length, |piece| hasher.update(piece))?;
                (*size, *crc) = (*size + length, hasher.finalize());
                _ = write!(text, "blob({length})");
            }
            9 => self.enumeration(input, text)?,
            10 => self.bitmask(input, text)?,
            11 => match input.uint()? {
                1 => {
                    *text += "&";
                    self.read(input, text, data, depth + 1)?;
                }
                count => {
                    *text += "{";
                    for index in 0..count {
                        *text += if index > 0 { ", " } else { "" };
                        self.read(input, text, data, depth + 1)?;
                    }
                    *text += "}";
                }
            },
            12 => {
                let members = self
                    .structs
                    .read(input, |input| input.name().and(list(input, Input::name)).map(Rc::from))?
                    .1
                    .clone();
                *text += "{";
                for (index, member) in members.iter().enumerate() {
                    _ = write!(text, "{}{member} = ", if index > 0 { ", " } else { "" });
                    self.read(input, text, data, depth + 1)?;
                }
                *text += "}";
            }
            13 => _ = write!(text, "{:#x}", input.uint()?),
            // The form for people, and then the one for the replay.
            14 => {
                self.read(input, text, data, depth + 1)?;
                self.read(input, &mut String::new(), data, depth + 1)?;
            }
            15 => {
                let characters = (0..input.bounded(LONGEST_TEXT, "the length of a string")?)
                    .map(|_| input.uint().map(|c| c as u32));
                *text += "L";
                quote(characters.collect::<Parsed<Vec<_>>>()?.into_iter(), text);
            }
            other => return damaged(format!("a value has the unknown type {other}")),
        }
        Ok(())
    }

    fn enumeration(&mut self, input: &mut Input, text: &mut String) -> Parsed<()> {
        let pair = |input: &mut Input| Ok((input.name()?, signed(input)?));
        if self.version < 3 {
            *text += self.constants.read(input, |input| pair(input).map(|(name, _)| name))?.1;
            return Ok(());
        }
        // Of two names for a value, the first is shown.
        let define = |input: &mut Input| {
            Ok(list(input, pair)?.into_iter().rev().map(|(name, value)| (value, name)).collect())
        };
        let (_, names) = self.enums.read(input, define)?;
        let value = signed(input)?;
        *text += names.get(&value).map_or(itoa::Buffer::new().format(value), |name| name);
        Ok(())
    }

    fn bitmask(&mut self, input: &mut Input, text: &mut String) -> Parsed<()> {
        let (_, flags) =
            self.bitmasks.read(input, |input| list(input, |input| Ok((input.name()?, input.uint()?))))?;
        let (mut left, mut separator) = (input.uint()?, "");
        for (name, bits) in flags {
            if if *bits == 0 { left == 0 } else { left & bits == *bits } {
                text.extend([std::mem::replace(&mut separator, " | "), name]);
                left &= !bits;
            }
            if left == 0 {
                break;
            }
        }
        if left != 0 || separator.is_empty() {
            _ = write!(text, "{separator}{left:#x}");
        }
        Ok(())
    }

    #[inline]
    fn float(&mut self, value: f64, digits: usize, text: &mut String) {
        let key = value.to_bits();
        let (known, written) =
            &mut self.floats[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 53) as usize * 2 + digits / 16];
        if *known != key || written.is_empty() {
            *known = key;
            written.clear();
            rprof_model::write_significant(written, value, digits);
        }
        *text += written;
    }
}

fn quote(characters: impl Iterator<Item = u32>, text: &mut String) {
    *text += "\"";
    for code in characters.take_while(|&code| code != 0) {
        match char::from_u32(code) {
            Some(c @ ('"' | '\\')) => text.extend(['\\', c]),
            Some(c @ (' '..='~' | '\t')) => text.push(c),
            Some('\r') => {}
            Some('\n') => *text += "\\n",
            _ if code <= 0xff => _ = write!(text, "\\{code:03o}"),
            _ => _ = write!(text, "\\x{code:x}"),
        }
    }
    *text += "\"";
}
