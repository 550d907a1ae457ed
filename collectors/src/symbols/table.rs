//! Finds the symbols that hold given addresses, in one pass over unsorted symbol tables.

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Symbol<'data> {
    pub address: u64,
    /// Zero for a label in assembly, whose end is not stated.
    pub size: u64,
    pub name: &'data [u8],
    pub is_global: bool,
}

impl Symbol<'_> {
    /// The greater is the later symbol, and of two aliases the one that a programmer calls.
    fn rank(&self) -> impl Ord {
        let is_current_version = !self.name.contains(&b'@') || self.name.windows(2).any(|pair| pair == b"@@");
        let underscores = self.name.iter().take_while(|&&byte| byte == b'_').count();
        let length = self.name.iter().take_while(|&&byte| byte != b'@').count();
        let plainness = (is_current_version, Reverse(underscores), self.is_global, Reverse(length));
        (self.address, self.size > 0, plainness, Reverse(self.name))
    }

    fn replace_if_better(self, best: &mut Option<Self>) {
        let is_better = |best: Self| match self.address.cmp(&best.address) {
            std::cmp::Ordering::Equal => self.rank() > best.rank(),
            order => order.is_gt(),
        };
        if best.is_none_or(is_better) {
            *best = Some(self);
        }
    }
}

/// For each of some sorted addresses, the symbol around it and the last one before it.
pub struct Matches<'data, 'a> {
    addresses: &'a [u64],
    around: Vec<Option<Symbol<'data>>>,
    before: Vec<Option<Symbol<'data>>>,
}

impl<'data, 'a> Matches<'data, 'a> {
    pub fn new(addresses: &'a [u64]) -> Self {
        Self { addresses, around: vec![None; addresses.len()], before: vec![None; addresses.len()] }
    }

    pub fn offer(&mut self, symbol: Symbol<'data>) {
        let first = self.addresses.partition_point(|&address| address < symbol.address);
        let Some(before) = self.before.get_mut(first) else { return };
        symbol.replace_if_better(before);
        let inside =
            self.addresses[first..].iter().take_while(|&&address| address - symbol.address < symbol.size);
        self.around[first..].iter_mut().zip(inside).for_each(|(best, _)| symbol.replace_if_better(best));
    }

    pub fn offer_all(&mut self, elf: &object::File<'data>) {
        functions(elf).for_each(|symbol| self.offer(symbol));
    }

    /// For each address, the symbol around it and the last one that starts at or before it.
    pub fn finish(self) -> impl Iterator<Item = (Option<Symbol<'data>>, Option<Symbol<'data>>)> {
        let latest = self.before.into_iter().scan(None, |latest, before| {
            *latest = before.or(*latest);
            Some(*latest)
        });
        self.around.into_iter().zip(latest)
    }
}

/// The address ranges of the sections that hold code. A debug file keeps these, without the bytes.
pub fn code_sections(elf: &object::File<'_>) -> Vec<Range<u64>> {
    let holds_code = |section: &object::Section<'_, '_>| {
        section.kind() == SectionKind::Text || section.name() == Ok(".text")
    };
    elf.sections().filter(holds_code).map(|s| s.address()..s.address().saturating_add(s.size())).collect()
}

/// The functions and code labels of both symbol tables.
pub fn functions<'data>(elf: &object::File<'data>) -> impl Iterator<Item = Symbol<'data>> {
    let code = code_sections(elf);
    elf.symbols().chain(elf.dynamic_symbols()).filter_map(move |symbol| {
        let is_code = match symbol.kind() {
            SymbolKind::Text => symbol.section_index().is_some(),
            SymbolKind::Unknown | SymbolKind::Label => {
                code.iter().any(|code| code.contains(&symbol.address()))
            }
            _ => false,
        };
        // ARM marks runs of code and data with `$x` and `$d`.
        let name = is_code.then(|| symbol.name_bytes().ok())?.filter(|n| !n.is_empty() && n[0] != b'$')?;
        Some(Symbol { address: symbol.address(), size: symbol.size(), name, is_global: symbol.is_global() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pass_agrees_with_searching_for_each_address() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let names: [&[u8]; 3] = [b"free", b"__libc_free", b"cfree@GLIBC_2.2.5"];
            let symbols: Vec<_> = (0..random.usize(..12))
                .map(|_| Symbol {
                    address: random.u64(..60),
                    size: random.u64(..10),
                    name: names[random.usize(..3)],
                    is_global: true,
                })
                .collect();
            let addresses: Vec<u64> = (0..70).filter(|_| random.bool()).collect();
            let mut matches = Matches::new(&addresses);
            symbols.iter().for_each(|&symbol| matches.offer(symbol));
            for (&address, (around, before)) in addresses.iter().zip(matches.finish()) {
                let earlier = symbols.iter().filter(|symbol| symbol.address <= address);
                let holding = earlier.clone().filter(|symbol| address < symbol.address + symbol.size);
                assert_eq!(around.map(|s| s.address), holding.map(|s| s.address).max());
                assert_eq!(before.map(|s| s.address), earlier.map(|s| s.address).max());
            }
        }
    }

    #[test]
    fn the_alias_that_programmers_call_wins() {
        let mut matches = Matches::new(&[5]);
        for name in ["__libc_free", "free@@GLIBC_2.2.5", "cfree@GLIBC_2.2.5", "__free"] {
            matches.offer(Symbol { address: 0, size: 9, name: name.as_bytes(), is_global: true });
        }
        assert_eq!(matches.finish().next().unwrap().0.unwrap().name, b"free@@GLIBC_2.2.5");
    }
}
