//! A binary's call frame information: `.eh_frame` and `.debug_frame`.

use super::dwarf::{Reader, section_bytes};
use crate::arch::Architecture;
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::{Object, ObjectSection};
use std::borrow::Cow;
use std::sync::OnceLock;

pub type Entry<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;

/// The entry for a function, with the section that it is read from.
pub enum Described<'a> {
    Eh(EhFrame<Reader<'a>>, Entry<'a>),
    Debug(DebugFrame<Reader<'a>>, Entry<'a>),
}

impl<'a> Described<'a> {
    pub fn entry(&self) -> &Entry<'a> {
        let (Self::Eh(_, entry) | Self::Debug(_, entry)) = self;
        entry
    }
}

/// The start of each function and the offset of its entry, sorted.
type Index = OnceLock<Vec<(u64, usize)>>;

pub struct CallFrames<'data> {
    pub bases: BaseAddresses,
    vendor: gimli::Vendor,
    address_size: u8,
    header: Cow<'data, [u8]>,
    eh_frame: Cow<'data, [u8]>,
    debug_frame: Cow<'data, [u8]>,
    eh_index: Index,
    debug_index: Index,
}

impl<'data> CallFrames<'data> {
    pub fn new(elf: &object::File<'data>) -> Self {
        let address = |name| elf.section_by_name(name).map_or(0, |section| section.address());
        Self {
            bases: BaseAddresses::default()
                .set_eh_frame_hdr(address(".eh_frame_hdr"))
                .set_eh_frame(address(".eh_frame"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            vendor: Architecture::of(elf.architecture()).map_or(gimli::Vendor::Default, |known| known.vendor),
            address_size: if elf.is_64() { 8 } else { 4 },
            header: section_bytes(elf, ".eh_frame_hdr"),
            eh_frame: section_bytes(elf, ".eh_frame"),
            debug_frame: section_bytes(elf, ".debug_frame"),
            eh_index: Index::new(),
            debug_index: Index::new(),
        }
    }

    /// A copy that outlives the file, for the length of a recording.
    pub fn into_owned(self) -> CallFrames<'static> {
        CallFrames {
            header: self.header.into_owned().into(),
            eh_frame: self.eh_frame.into_owned().into(),
            debug_frame: self.debug_frame.into_owned().into(),
            bases: self.bases,
            vendor: self.vendor,
            address_size: self.address_size,
            eh_index: self.eh_index,
            debug_index: self.debug_index,
        }
    }

    pub fn has_debug_frame(&self) -> bool {
        !self.debug_frame.is_empty()
    }

    /// Takes `.debug_frame` from the binary's separate debug file.
    pub fn use_debug_frame_of(&mut self, debug: &object::File<'_>) {
        self.debug_frame = section_bytes(debug, ".debug_frame").into_owned().into();
        self.debug_index = Index::new();
    }

    /// The description of the function that holds `address`.
    pub fn find(&self, address: u64) -> Option<Described<'_>> {
        let mut eh_frame = EhFrame::new(&self.eh_frame, LittleEndian);
        eh_frame.set_address_size(self.address_size);
        eh_frame.set_vendor(self.vendor);
        let header = EhFrameHdr::new(&self.header, LittleEndian).parse(&self.bases, self.address_size).ok();
        let entry = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => {
                table.fde_for_address(&eh_frame, &self.bases, address, EhFrame::cie_from_offset).ok()
            }
            // Static binaries come without the linker's search table.
            None => self.search(&eh_frame, &self.eh_index, address),
        };
        entry.map(|entry| Described::Eh(eh_frame, entry)).or_else(|| {
            let mut debug_frame = DebugFrame::new(&self.debug_frame, LittleEndian);
            debug_frame.set_address_size(self.address_size);
            debug_frame.set_vendor(self.vendor);
            Some(Described::Debug(debug_frame, self.search(&debug_frame, &self.debug_index, address)?))
        })
    }

    fn search<'a, S: UnwindSection<Reader<'a>>>(
        &self,
        section: &S,
        index: &Index,
        address: u64,
    ) -> Option<Entry<'a>> {
        let index = index.get_or_init(|| {
            let (mut entries, mut index) = (section.entries(&self.bases), Vec::new());
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(entry) = partial.parse(S::cie_from_offset)
                    && entry.len() > 0
                {
                    index.push((entry.initial_address(), entry.offset()));
                }
            }
            index.sort_unstable();
            index
        });
        let (_, offset) = index[index.partition_point(|&(start, _)| start <= address).checked_sub(1)?];
        let entry = section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        entry.contains(address).then_some(entry)
    }
}
