//! The kernel's list of symbols. The kernel takes longer to print it than we take for all else in
//! a short recording, so its fixed part is kept in the cache, by build id and without its base.

use super::binary::{map, open_regular};
use super::table::{Matches, Symbol};
use crate::cache;
use memmap2::Mmap;
use std::io::{Read, Write};

const PATH: &str = "/proc/kallsyms";
/// The symbol that saved kernel addresses count from.
pub const BASE_SYMBOL: &str = "_stext";
const END_SYMBOL: &str = "_etext";

/// Text in the format of kallsyms.
pub struct Kallsyms {
    text: Box<dyn AsRef<[u8]>>,
    /// What has to be added to its addresses.
    shift: u64,
}

/// The functions, with `\t[module]` after the name of any that is in a loadable module.
fn functions(text: &[u8]) -> impl Iterator<Item = Symbol<'_>> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).filter_map(move |end| {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        let (digits, [b' ', kind @ (b't' | b'T' | b'w' | b'W'), b' ', name @ ..]) =
            line.split_at_checked(16)?
        else {
            return None;
        };
        let address = digits
            .iter()
            .fold(0, |address, digit| address << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6)));
        Some(Symbol { address, size: 0, name, is_global: kind.is_ascii_uppercase() })
    })
}

/// A reader without the right sees every address as zero, which gives `None`.
pub fn address_of(text: &[u8], name: &str) -> Option<u64> {
    functions(text)
        .find(|symbol| symbol.name == name.as_bytes())
        .map(|symbol| symbol.address)
        .filter(|&address| address != 0)
}

/// The running kernel's list, and enough of its start to have the base.
pub fn open_running() -> Option<(std::fs::File, Vec<u8>)> {
    // Only the symbols of per-CPU data come before the base.
    const BASE_IS_WITHIN: u64 = 64 << 10;
    let (mut file, mut text) = (std::fs::File::open(PATH).ok()?, Vec::new());
    (&mut file).take(BASE_IS_WITHIN).read_to_end(&mut text).ok()?;
    Some((file, text))
}

impl Kallsyms {
    pub fn of_text(text: Vec<u8>) -> Option<Self> {
        address_of(&text, BASE_SYMBOL).map(|_| Self { text: Box::new(text), shift: 0 })
    }

    /// Enough of the running kernel's symbols to name addresses from `lowest` to `highest`.
    pub fn read(build_id: Option<&str>, lowest: u64, highest: u64) -> Option<Self> {
        let (mut file, mut text) = open_running()?;
        let path = build_id.and_then(|id| Some(cache::folder().ok()?.join(format!("kallsyms-{id}"))));
        let kept = path.as_deref().and_then(open_regular).as_ref().and_then(map);
        let covers = |(kept, base): &(Mmap, u64)| {
            let last_line = kept.rchunks(16 + END_SYMBOL.len() + 4).next().unwrap_or_default();
            lowest >= *base && address_of(last_line, END_SYMBOL).is_some_and(|size| highest - base < size)
        };
        let is_kept = kept.is_some();
        if let Some((kept, base)) = kept.zip(address_of(&text, BASE_SYMBOL)).filter(covers) {
            return Some(Self { text: Box::new(kept), shift: base });
        }
        file.read_to_end(&mut text).ok()?;
        if let Some((path, fixed)) =
            path.filter(|_| !is_kept).and_then(|path| Some((path, fixed_part(&text)?)))
        {
            // Without the cache, the next recording only takes as long as this one.
            _ = cache::write(&path, &fixed);
        }
        Self::of_text(text)
    }

    /// The address of the base, and the last symbol at or before each of the sorted `addresses`.
    pub fn find(&self, addresses: &[u64]) -> (u64, Vec<Option<Symbol<'_>>>) {
        let (text, mut matches) = ((*self.text).as_ref(), Matches::new(addresses));
        functions(text).for_each(|symbol| {
            matches.offer(Symbol { address: symbol.address.wrapping_add(self.shift), ..symbol })
        });
        (
            address_of(text, BASE_SYMBOL).filter(|_| self.shift == 0).unwrap_or(self.shift),
            matches.finish().map(|(_, before)| before).collect(),
        )
    }
}

/// The kernel's own functions, counted from the base, and then the end as the last line.
fn fixed_part(text: &[u8]) -> Option<Vec<u8>> {
    let (code, mut fixed) =
        (address_of(text, BASE_SYMBOL)?..address_of(text, END_SYMBOL)?, Vec::with_capacity(text.len()));
    for symbol in functions(text).filter(|symbol| code.contains(&symbol.address)) {
        write!(fixed, "{:016x} {} ", symbol.address - code.start, if symbol.is_global { 'T' } else { 't' })
            .ok()?;
        fixed.extend([symbol.name, b"\n"].into_iter().flatten());
    }
    writeln!(fixed, "{:016x} T {END_SYMBOL}", code.end - code.start).ok().map(|()| fixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kept_part_names_the_same_on_another_boot_and_holds_no_address() {
        let text = b"ffffffff81000000 T _stext\nffffffff810001a0 t schedule\nffffffff81002000 T _etext\n";
        let fixed = fixed_part(text).unwrap();
        assert!(!String::from_utf8_lossy(&fixed).contains("ffff"));
        let kept = Kallsyms { text: Box::new(fixed), shift: 0xffffffff9a000000 };
        let (base, found) = kept.find(&[0xffffffff9a0001af]);
        assert_eq!((base, found[0].map(|symbol| symbol.name)), (0xffffffff9a000000, Some(&b"schedule"[..])));
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        assert!(
            Kallsyms::of_text(b"0000000000000000 T _stext\n0000000000000000 T schedule\n".into()).is_none()
        );
    }
}
