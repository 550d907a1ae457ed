//! Names generated code from the perf map or the jitdump that its runtime writes.

use super::binary::{map, open_regular};
use super::root::Root;
use rprof_model::{Frame, Text};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

/// The module of all generated code, and the symbol of any that has no name.
pub const JIT: &str = "[jit]";

/// Where one process names its generated code.
pub struct JitSource {
    /// The perf map, as the process sees it.
    pub(crate) map: PathBuf,
    pub(crate) root: Root,
    /// The perf map as it was first opened. A container's `/tmp` goes with the container.
    pub(crate) held_map: Option<File>,
    /// The jitdump that the process mapped.
    pub(crate) dump: Option<File>,
    /// The process's user. Anyone can write to `/tmp`, so only their map or root's counts.
    pub(crate) owner: u32,
    /// A map older than this was left by an earlier process with the same id.
    pub(crate) started: SystemTime,
}

/// What an address meant from a time on.
#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    /// Unknown in a perf map.
    pub since: Option<i64>,
    pub frame: Frame,
}

/// For each of some sorted addresses, what it meant, oldest first.
struct Meanings<'a> {
    addresses: &'a [u64],
    meanings: Vec<Vec<Meaning>>,
}

impl Meanings<'_> {
    fn add(&mut self, start: u64, size: u64, since: Option<i64>, name: &[u8], lines: &[SourceLine<'_>]) {
        let first = self.addresses.partition_point(|&address| address < start);
        let inside = self.addresses[first..].iter().take_while(|&&address| address - start < size);
        let mut symbol: Option<Text> = None;
        for (&address, meanings) in inside.zip(&mut self.meanings[first..]) {
            let line = lines.iter().take_while(|line| line.address <= address).last().or(lines.first());
            let frame = Frame {
                symbol: symbol.get_or_insert_with(|| String::from_utf8_lossy(name).into()).clone(),
                file: line.map(|line| String::from_utf8_lossy(line.file).into()),
                line: line.map(|line| line.line),
                inlined: false,
            };
            if meanings.last().is_none_or(|last| last.frame != frame) {
                meanings.push(Meaning { since, frame });
            }
        }
    }

    fn read_perf_map(&mut self, text: &[u8]) {
        for line in text.split(|&byte| byte == b'\n') {
            let mut rest = line.trim_ascii();
            let mut hex = || {
                let (word, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
                rest = after.trim_ascii_start();
                let word = str::from_utf8(word).ok()?;
                u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
            };
            if let (Some(start), Some(size)) = (hex(), hex()) {
                self.add(start, size, None, rest, &[]);
            }
        }
    }

    /// Reads as far as the file is whole.
    fn read_jitdump(&mut self, bytes: &[u8]) -> Option<()> {
        const MAGIC: u32 = 0x4a69_5444;
        const CODE_LOAD: u32 = 0;
        const CODE_MOVE: u32 = 1;
        const DEBUG_INFO: u32 = 2;
        const COUNTS_CYCLES: u64 = 1;
        let mut header = Fields(bytes);
        (header.u32()? == MAGIC).then_some(())?;
        let header_size = header.skip(4)?.u32()?;
        let is_on_our_clock = header.skip(20)?.u64()? & COUNTS_CYCLES == 0;
        let mut rest = bytes.get(header_size as usize..)?;
        let (mut names, mut lines, mut lines_for) = (foldhash::HashMap::default(), Vec::new(), 0);
        loop {
            let mut prefix = Fields(rest);
            let (kind, size, time) = (prefix.u32()?, prefix.u32()? as usize, prefix.u64()?);
            let mut body = Fields(rest.get(16..size)?);
            rest = &rest[size..];
            let since = is_on_our_clock.then_some(time as i64);
            match kind {
                CODE_LOAD => {
                    let (start, size, index, name) =
                        (body.skip(16)?.u64()?, body.u64()?, body.u64()?, body.text()?);
                    names.insert(index, name);
                    self.add(start, size, since, name, if lines_for == start { &lines } else { &[] });
                    lines.clear();
                }
                CODE_MOVE => {
                    let (start, size, index) = (body.skip(24)?.u64()?, body.u64()?, body.u64()?);
                    self.add(start, size, since, names.get(&index).unwrap_or(&JIT.as_bytes()), &[]);
                }
                DEBUG_INFO => {
                    lines_for = body.u64()?;
                    lines.clear();
                    for _ in 0..body.u64()? {
                        let (address, line, file) = (body.u64()?, body.u32()?, body.skip(4)?.text()?);
                        // A lone 0xff repeats the file before.
                        let file = lines
                            .last()
                            .filter(|_| file == [0xff])
                            .map_or(file, |last: &SourceLine<'_>| last.file);
                        lines.push(SourceLine { address, line, file });
                    }
                }
                _ => {}
            }
        }
    }
}

struct SourceLine<'a> {
    address: u64,
    line: u32,
    file: &'a [u8],
}

/// The unread part of a jitdump record.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn skip(&mut self, length: usize) -> Option<&mut Self> {
        self.0.split_off(..length)?;
        Some(self)
    }

    fn u32(&mut self) -> Option<u32> {
        self.0.split_off(..4)?.try_into().ok().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_ne_bytes)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        self.0.split_off(..=memchr::memchr(0, self.0)?)?.split_last().map(|(_, text)| text)
    }
}

impl JitSource {
    /// What each of the sorted `addresses` meant, oldest first.
    pub(super) fn meanings(&self, addresses: &[u64]) -> Vec<Vec<Meaning>> {
        let mut found = Meanings { addresses, meanings: vec![Vec::new(); addresses.len()] };
        if let Some(bytes) = self.dump.as_ref().and_then(map) {
            found.read_jitdump(&bytes);
        } else if let Some(text) = self.perf_map().as_ref().or(self.held_map.as_ref()).and_then(map) {
            found.read_perf_map(&text);
        }
        found.meanings
    }

    pub(crate) fn perf_map(&self) -> Option<File> {
        let file = open_regular(&self.root.reach(&self.map))?;
        let status = file.metadata().ok()?;
        ([0, self.owner].contains(&status.uid()) && status.modified().ok()? >= self.started).then_some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(addresses: &[u64], read: impl FnOnce(&mut Meanings<'_>)) -> Vec<Vec<(Option<i64>, String)>> {
        let mut found = Meanings { addresses, meanings: vec![Vec::new(); addresses.len()] };
        read(&mut found);
        let row = |meanings: &Vec<Meaning>| {
            meanings.iter().map(|m| (m.since, m.frame.symbol.to_string())).collect()
        };
        found.meanings.iter().map(row).collect()
    }

    #[test]
    fn perf_maps_take_both_spellings_and_names_with_spaces() {
        let text = b"1000 10 JS:*work a.js:1\r\n\nnot a line\n0x0000000000002000 0x20 void A.b(int, long)";
        let found = names(&[0x100f, 0x1010, 0x2000], |found| found.read_perf_map(text));
        assert_eq!(
            found,
            [vec![(None, "JS:*work a.js:1".into())], vec![], vec![(None, "void A.b(int, long)".into())]]
        );
    }

    fn jitdump() -> Vec<u8> {
        let mut bytes: Vec<u8> = [0x4a69_5444u32, 1, 40, 62, 0, 1, 0, 0, 0, 0].map(u32::to_ne_bytes).concat();
        let mut record = |kind: u32, time: u64, words: &[u64], tail: &[u8]| {
            bytes.extend([kind, (16 + words.len() * 8 + tail.len()) as u32].map(u32::to_ne_bytes).concat());
            bytes.extend([time].iter().chain(words).flat_map(|word| word.to_ne_bytes()));
            bytes.extend(tail);
        };
        record(0, 10, &[0, 0x1000, 0x1000, 0x10, 1], b"first\0");
        record(1, 20, &[0, 0x2000, 0x1000, 0x2000, 0x10, 1], b"");
        record(0, 30, &[0, 0x1000, 0x1000, 0x10, 2], b"second\0");
        bytes
    }

    #[test]
    fn jitdump_follows_code_that_moves_and_is_replaced() {
        let found = names(&[0x1004, 0x2004], |found| _ = found.read_jitdump(&jitdump()));
        let at = |time, name: &str| (Some(time), name.to_string());
        assert_eq!(found, [vec![at(10, "first"), at(30, "second")], vec![at(20, "first")]]);
    }

    #[test]
    fn a_jitdump_cut_anywhere_gives_a_prefix_of_its_names() {
        let (bytes, addresses) = (jitdump(), [0x1004]);
        let whole = names(&addresses, |found| _ = found.read_jitdump(&bytes));
        for length in 0..bytes.len() {
            let cut = names(&addresses, |found| _ = found.read_jitdump(&bytes[..length]));
            assert!(whole[0].starts_with(&cut[0]) && cut[0].len() < 2);
        }
    }
}
