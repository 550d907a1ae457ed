//! Names the stubs through which a binary calls other libraries.

use super::demangle::demangle;
use crate::arch::Architecture;
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use std::ops::Range;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub fn sections(elf: &object::File<'_>) -> Vec<Range<u64>> {
    let sections = SECTIONS.iter().filter_map(|name| elf.section_by_name(name));
    sections.map(|section| section.address()..section.address().saturating_add(section.size())).collect()
}

/// `puts@plt` for an address in that stub, `[plt]` in one with no named target, else nothing.
pub fn name(elf: &object::File<'_>, address: u64) -> Option<String> {
    let (section, code) =
        SECTIONS.iter().filter_map(|name| elf.section_by_name(name)).find_map(|section| {
            let code = section.data().ok()?;
            (address.wrapping_sub(section.address()) < code.len() as u64).then_some((section.address(), code))
        })?;
    let target = || {
        let architecture = Architecture::of(elf.architecture())?;
        // Entries take 8 or 16 bytes.
        let slot = [!7, !15].into_iter().find_map(|alignment| {
            let entry = (address - section) & alignment;
            (architecture.plt_slot)(&code[entry as usize..], section + entry)
        })?;
        let (_, relocation) = elf.dynamic_relocations()?.find(|(at, _)| *at == slot)?;
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name_bytes().ok().map(demangle)
    };
    Some(target().map_or_else(|| "[plt]".into(), |name| format!("{name}@plt")))
}
