//! Files, lines and inlined functions, from DWARF.

use super::debug_file::Found;
use super::demangle::demangle;
use super::root::Root;
use super::units::{Part, divide};
use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use foldhash::HashMap;
use gimli::{Dwarf, DwarfPackage, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use rprof_model::{Frame, Text};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use typed_arena::Arena;

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A compressed section may not claim to unpack to more than this.
const LARGEST_SECTION: u64 = 8 << 30;

/// The sections that looking up an address reads, and then those that a package's index refers to.
const SECTIONS: [SectionId; 17] = [
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
    SectionId::DebugCuIndex,
    SectionId::DebugTuIndex,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

fn plain_name(id: SectionId) -> Option<&'static str> {
    SECTIONS[..10].contains(&id).then(|| id.name())
}

/// A section's bytes, unpacked. One that is missing or damaged is empty.
pub fn section_bytes<'data>(elf: &object::File<'data>, name: &str) -> Cow<'data, [u8]> {
    let packed = elf.section_by_name(name).and_then(|section| section.compressed_data().ok());
    let packed = packed.filter(|packed| packed.uncompressed_size <= LARGEST_SECTION);
    packed.and_then(|packed| packed.decompress().ok()).unwrap_or_default()
}

/// The DWARF sections of one file.
struct Sections<'data>(Vec<Cow<'data, [u8]>>);

impl<'data> Sections<'data> {
    fn load(elf: &object::File<'data>, name: fn(SectionId) -> Option<&'static str>) -> Self {
        Self(
            SECTIONS
                .par_iter()
                .map(|&id| name(id).map(|name| section_bytes(elf, name)).unwrap_or_default())
                .collect(),
        )
    }

    fn reader(&self, id: SectionId) -> gimli::Result<Reader<'_>> {
        let bytes = SECTIONS.iter().position(|&needed| needed == id).map_or(&[][..], |index| &self.0[index]);
        Ok(Reader::new(bytes, LittleEndian))
    }

    fn dwarf(&self) -> Option<Dwarf<Reader<'_>>> {
        Dwarf::load(|id| self.reader(id)).ok()
    }
}

/// The files that together hold a binary's DWARF.
pub struct DebugInfo<'a, 'data> {
    pub main: &'a object::File<'data>,
    /// What `dwz` moved out.
    pub supplement: Option<&'a object::File<'data>>,
    /// The binary, beside which split DWARF may lie.
    pub binary: &'a Path,
    pub root: &'a Root,
}

impl DebugInfo<'_, '_> {
    /// For each sorted address, its function and those inlined there, outermost first. The
    /// outermost is named only where `wants_name` asks, and is otherwise called `""`.
    pub fn frames(&self, addresses: &[u64], wants_name: &[bool]) -> Vec<Vec<Frame>> {
        let sections = Sections::load(self.main, plain_name);
        let supplement = self.supplement.map(|elf| Sections::load(elf, plain_name));
        let package = Found::open(self.root.reach(&self.binary.with_added_extension("dwp")));
        let package =
            package.as_ref().and_then(Found::elf).map(|elf| Sections::load(&elf, SectionId::dwo_name));
        let look_up = |part: &Part<'_>| {
            let (files, split_sections) = (Arena::new(), Arena::new());
            let lookup = || {
                let mut dwarf = sections.dwarf()?;
                if let Some(supplement) = supplement.as_ref().and_then(Sections::dwarf) {
                    dwarf.set_sup(supplement);
                }
                let empty = Reader::new(&[], LittleEndian);
                if let Some(unit) = part.unit {
                    (dwarf.debug_info, dwarf.debug_aranges) = (unit.into(), empty.into());
                }
                let package =
                    package.as_ref().and_then(|p| DwarfPackage::load(|id| p.reader(id), empty).ok());
                let split = SplitUnits { info: self, package, files: &files, sections: &split_sections };
                Some((Context::from_dwarf(dwarf).ok()?, split))
            };
            let (lookup, mut names) = (lookup(), Names::default());
            let mut frames = |index: usize| {
                let (context, split) = lookup.as_ref()?;
                names.frames(split.find_frames(context, addresses[index])?, wants_name[index])
            };
            part.addresses.iter().map(|&index| (index, frames(index).unwrap_or_default())).collect::<Vec<_>>()
        };
        let parts =
            sections.dwarf().map(|dwarf| divide(&dwarf, addresses, supplement.is_none())).unwrap_or_default();
        let mut all = vec![Vec::new(); addresses.len()];
        for (index, frames) in parts.par_iter().flat_map_iter(look_up).collect::<Vec<_>>() {
            all[index] = frames;
        }
        all
    }
}

/// Loads `.dwo` files, or their package, as lookups reach them.
struct SplitUnits<'a, 'arena, 'data> {
    info: &'a DebugInfo<'a, 'a>,
    package: Option<DwarfPackage<Reader<'arena>>>,
    files: &'data Arena<Found>,
    sections: &'arena Arena<Sections<'data>>,
}

impl<'arena> SplitUnits<'_, 'arena, '_> {
    fn find_frames<'c>(
        &self,
        context: &'c Context<Reader<'arena>>,
        address: u64,
    ) -> Option<addr2line::FrameIter<'c, Reader<'arena>>> {
        let mut lookup = context.find_frames(address);
        loop {
            match lookup {
                LookupResult::Output(frames) => return frames.ok(),
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.load(&load).map(Arc::new))
                }
            }
        }
    }

    fn load(&self, wanted: &SplitDwarfLoad<Reader<'arena>>) -> Option<Dwarf<Reader<'arena>>> {
        if let Some(Ok(Some(unit))) = self.package.as_ref().map(|p| p.find_cu(wanted.dwo_id, &wanted.parent))
        {
            return Some(unit);
        }
        let path = |text: &Reader<'arena>| Path::new(OsStr::from_bytes(text.slice()));
        let name = path(wanted.path.as_ref()?);
        let as_built = wanted.comp_dir.as_ref().map_or(name.into(), |folder| path(folder).join(name));
        [as_built, self.info.binary.with_file_name(name.file_name()?)].into_iter().find_map(|candidate| {
            let file: &Found = self.files.alloc(Found::open(self.info.root.reach(&candidate))?);
            let mut dwarf = self.sections.alloc(Sections::load(&file.elf()?, SectionId::dwo_name)).dwarf()?;
            dwarf.make_dwo(&wanted.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}

/// Makes each name and file once. They are keyed by where their bytes lie, which is cheaper
/// than hashing a long name.
#[derive(Default)]
struct Names {
    functions: HashMap<*const u8, Text>,
    files: HashMap<*const u8, Text>,
}

impl Names {
    fn frames(
        &mut self,
        mut found: addr2line::FrameIter<'_, Reader<'_>>,
        wants_name: bool,
    ) -> Option<Vec<Frame>> {
        let mut innermost_first = Vec::new();
        while let Some(frame) = found.next().ok()? {
            innermost_first.push(frame);
        }
        let frames = innermost_first.into_iter().rev().enumerate().map(|(depth, frame)| {
            let name = frame.function.filter(|_| depth > 0 || wants_name).map_or(&[][..], |f| f.name.slice());
            let (file, line) = frame.location.map_or((None, None), |place| (place.file, place.line));
            Frame {
                symbol: self.functions.entry(name.as_ptr()).or_insert_with(|| demangle(name).into()).clone(),
                file: file.map(|file| self.files.entry(file.as_ptr()).or_insert_with(|| tidy(file)).clone()),
                line: line.filter(|&line| line > 0),
                inlined: depth > 0,
            }
        });
        Some(frames.filter(|frame| !frame.inlined || !frame.symbol.is_empty()).collect())
    }
}

/// A path without the `.` and doubled slashes that joining DWARF's parts leaves.
fn tidy(file: &str) -> Text {
    Path::new(file).components().collect::<std::path::PathBuf>().to_string_lossy().into()
}
