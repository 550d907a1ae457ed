//! An ELF file, held open so that it stays the code that ran.

use super::root::Root;
use crate::procfs::FileIdentity;
use memmap2::Mmap;
use object::{Object, ObjectSegment};
use rustix::fs::{MemfdFlags, OFlags};
use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Opens a regular file. A path from a profiled process could name a pipe or a device.
pub fn open_regular(path: &Path) -> Option<File> {
    path.metadata().ok().filter(|status| status.is_file())?;
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
    File::options().read(true).custom_flags(flags).open(path).ok()
}

pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only parsed, by parsers that take any input. A file that is
    // rewritten while we hold it is caught by its stamp before it is mapped.
    unsafe { Mmap::map(file) }.ok()
}

/// When a file was last written, in nanoseconds since 1970.
pub fn modified(status: &std::fs::Metadata) -> i64 {
    status.mtime().saturating_mul(1_000_000_000).saturating_add(status.mtime_nsec())
}

/// The size of a file and when it was last written.
fn stamp(file: &File) -> Option<(u64, i64)> {
    file.metadata().ok().map(|status| (status.len(), modified(&status)))
}

/// An executable segment.
struct Segment {
    offset: u64,
    addresses: Range<u64>,
}

/// An open ELF file.
pub struct Binary {
    /// As its process saw it.
    pub(crate) path: PathBuf,
    pub(crate) root: Root,
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) modified: i64,
    pub(crate) machine: object::Architecture,
    pub(crate) entry: u64,
    file: File,
    inode: u64,
    stamp: (u64, i64),
    is_private: bool,
    segments: Vec<Segment>,
}

impl Binary {
    pub(crate) fn new(file: File, path: &Path, root: Root) -> Option<Self> {
        let (stamp, bytes) = (stamp(&file)?, map(&file)?);
        let elf = object::File::parse(&*bytes).ok()?;
        let segments = elf.segments().filter(|segment| segment.permissions().executable()).map(|segment| {
            let (offset, size) = segment.file_range();
            Segment { offset, addresses: segment.address()..segment.address().saturating_add(size) }
        });
        Some(Self {
            path: path.into(),
            root,
            build_id: elf.build_id().ok().flatten().map(Vec::from),
            modified: stamp.1,
            machine: elf.architecture(),
            entry: elf.entry(),
            inode: file.metadata().ok()?.ino(),
            stamp,
            is_private: false,
            segments: segments.collect(),
            file,
        })
    }

    pub(crate) fn open(path: &Path) -> Option<Self> {
        Self::new(open_regular(path)?, path, Root::default())
    }

    /// The running kernel's vDSO, which is the same in every process of our word size.
    pub(crate) fn vdso() -> Option<Self> {
        let pid = std::process::id() as i32;
        let regions = crate::procfs::executable_regions(pid);
        let region = regions.iter().find(|region| region.path == Path::new("[vdso]"))?;
        // SAFETY: the kernel keeps the vDSO mapped, readable and unchanged for our lifetime.
        let bytes = unsafe {
            std::slice::from_raw_parts(region.start as *const u8, (region.end - region.start) as usize)
        };
        let mut file = File::from(rustix::fs::memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(bytes).ok()?;
        Some(Self { is_private: true, ..Self::new(file, &region.path, Root::default())? })
    }

    pub(crate) fn is(&self, identity: &FileIdentity) -> bool {
        match identity {
            FileIdentity::BuildId(id) => self.build_id.as_ref() == Some(id),
            // Devices are not compared: overlay file systems report two.
            FileIdentity::Inode(inode) => self.inode == *inode,
        }
    }

    /// Whether opening the path now would give this file as it was.
    pub(crate) fn is_still_at_its_path(&self) -> bool {
        let status = self.root.reach(&self.path).metadata();
        status.is_ok_and(|status| status.ino() == self.inode && modified(&status) == self.modified)
    }

    /// Whether the file was written over since we opened it.
    fn is_rewritten(&self) -> bool {
        stamp(&self.file) != Some(self.stamp)
    }

    /// Takes a private copy of a file that may be written over in place, as `cp` does, and
    /// takes its size from `budget`. Package managers and linkers make a new file instead.
    pub(crate) fn pin(&mut self, budget: &mut u64) {
        const LARGEST: u64 = 64 << 20;
        const PACKAGED: [&str; 6] = ["/usr/lib", "/usr/bin", "/usr/sbin", "/lib", "/bin", "/nix/store"];
        let size = self.stamp.0;
        if self.is_private || size > LARGEST.min(*budget) || PACKAGED.iter().any(|p| self.path.starts_with(p))
        {
            return;
        }
        let copy = || {
            let mut copy = tempfile::tempfile().ok()?;
            (&self.file).rewind().ok()?;
            std::io::copy(&mut &self.file, &mut copy).ok()?;
            Some((stamp(&copy)?, copy)).filter(|_| !self.is_rewritten())
        };
        if let Some((stamp, copy)) = copy() {
            *budget -= size;
            (self.file, self.stamp, self.is_private) = (copy, stamp, true);
        }
    }

    /// The file's bytes, unless they are no longer those that ran.
    pub(crate) fn bytes(&self) -> Option<Mmap> {
        let bytes = map(&self.file)?;
        let has_same_id = || {
            let id = object::File::parse(&*bytes).ok()?.build_id().ok()??;
            Some(Some(id) == self.build_id.as_deref())
        };
        (!self.is_rewritten() || has_same_id() == Some(true)).then_some(bytes)
    }

    /// What turns an offset within `offsets` of the file into an address of the file.
    pub(crate) fn bias(&self, offsets: Range<u64>) -> Option<u64> {
        let overlap = |segment: &Segment| {
            let end = segment.offset.saturating_add(segment.addresses.end - segment.addresses.start);
            end.min(offsets.end).saturating_sub(segment.offset.max(offsets.start))
        };
        let segment = self.segments.iter().filter(|s| overlap(s) > 0).max_by_key(|s| overlap(s))?;
        Some(segment.addresses.start.wrapping_sub(segment.offset))
    }

    /// The addresses of the executable segment that holds `address`.
    pub(crate) fn code_around(&self, address: u64) -> Option<&Range<u64>> {
        self.segments.iter().map(|segment| &segment.addresses).find(|code| code.contains(&address))
    }

    /// Fills `buffer` with the instructions at `address`.
    pub(crate) fn read_code(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        self.file.read_exact_at(buffer, segment.offset.checked_add(address - segment.addresses.start)?).ok()
    }
}
