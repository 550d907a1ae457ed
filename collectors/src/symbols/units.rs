//! Divides addresses among DWARF's compilation units. `addr2line` starts by parsing the head of
//! every unit that it is given, and a profile touches few of them.

use super::dwarf::Reader;
use gimli::{DebugInfoOffset, Dwarf, Section};
use std::collections::BTreeMap;

/// With less `.debug_info` than this, a second thread costs more than it saves.
const WORTH_SPLITTING: usize = 16 << 20;

/// Addresses that one `addr2line` context looks up. A context is not `Sync`, and parts run in parallel.
pub struct Part<'a> {
    /// All of `.debug_info` that they need, or `None` for the whole section.
    pub unit: Option<Reader<'a>>,
    /// Their indexes, in order.
    pub addresses: Vec<usize>,
}

/// Divides the sorted `addresses`. With `may_isolate` false, every part has the whole section.
pub fn divide<'a>(dwarf: &Dwarf<Reader<'a>>, addresses: &[u64], may_isolate: bool) -> Vec<Part<'a>> {
    let (owners, is_complete) =
        owners(dwarf, addresses).unwrap_or_else(|| (vec![None; addresses.len()], false));
    let mut by_unit: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    owners.into_iter().enumerate().for_each(|(index, owner)| by_unit.entry(owner).or_default().push(index));
    let (mut parts, mut rest) = (Vec::new(), Vec::new());
    for (owner, addresses) in by_unit {
        match owner.filter(|_| may_isolate).and_then(|offset| self_contained(dwarf, offset)) {
            unit @ Some(_) => parts.push(Part { unit, addresses }),
            None if owner.is_none() && is_complete => {}
            None => rest.extend(addresses),
        }
    }
    let threads =
        if dwarf.debug_info.reader().len() < WORTH_SPLITTING { 1 } else { rayon::current_num_threads() };
    let shares = rest.chunks(rest.len().div_ceil(threads).max(1));
    shares.map(|share| Part { unit: None, addresses: share.into() }).chain(parts).collect()
}

/// The offset of each address's unit by `.debug_aranges`, and whether that section tells of every
/// unit. Clang writes none by default, so one binary can have units both with and without.
fn owners(dwarf: &Dwarf<Reader<'_>>, addresses: &[u64]) -> Option<(Vec<Option<usize>>, bool)> {
    let (mut owners, mut headers, mut listed) =
        (vec![None; addresses.len()], dwarf.debug_aranges.headers(), 0);
    while let Some(header) = headers.next().ok()? {
        listed += 1;
        let mut entries = header.entries();
        while let Some(entry) = entries.next().ok()? {
            let [first, past] =
                [entry.range().begin, entry.range().end].map(|end| addresses.partition_point(|&at| at < end));
            // The linker moves the ranges of discarded code to zero.
            for owner in owners.get_mut(first..past).filter(|_| entry.address() != 0).into_iter().flatten() {
                owner.get_or_insert(header.debug_info_offset().0);
            }
        }
    }
    let mut units = dwarf.units();
    Some((owners, std::iter::from_fn(|| units.next().ok()?).count() == listed))
}

/// The bytes of a unit, unless its entries can refer to another unit's by their place in the section.
fn self_contained<'a>(dwarf: &Dwarf<Reader<'a>>, offset: usize) -> Option<Reader<'a>> {
    let header = dwarf.debug_info.header_from_offset(DebugInfoOffset(offset)).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let mut attributes = (1..).map_while(|code| abbreviations.get(code)).flat_map(|entry| entry.attributes());
    let refers_out = attributes.any(|attribute| {
        attribute.form() == gimli::DW_FORM_ref_addr
            && [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification].contains(&attribute.name())
    });
    let bytes =
        dwarf.debug_info.reader().slice().get(offset..offset.checked_add(header.length_including_self())?)?;
    (abbreviations.get(1).is_some() && !refers_out).then(|| Reader::new(bytes, gimli::LittleEndian))
}
