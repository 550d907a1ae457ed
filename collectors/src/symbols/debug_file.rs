//! Finds the files that hold a binary's debug info.

use super::binary::{map, open_regular};
use super::root::Root;
use crate::process::is_installed;
use memmap2::Mmap;
use object::{Object, ObjectSection};
use rprof_model::{Context, Result, error, hex};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const DOWNLOADER: &str = "debuginfod-find";
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Where to look for debug info, besides the usual places.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Debug files, unstripped binaries, and folders of them.
    pub paths: Vec<PathBuf>,
    /// The debuginfod servers to ask. With none, the network is not used.
    pub debuginfod: Option<String>,
}

/// A mapped ELF file, and where it was found.
pub struct Found {
    pub bytes: Mmap,
    pub path: PathBuf,
}

impl Found {
    pub fn open(path: PathBuf) -> Option<Self> {
        Some(Self { bytes: map(&open_regular(&path)?)?, path })
    }

    pub fn elf(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    fn has_id(&self, id: &[u8]) -> bool {
        self.elf().is_some_and(|elf| elf.build_id() == Ok(Some(id)))
    }
}

/// Where perf keeps its copy of the binary with a build id: a folder, or in old versions the file.
pub fn in_perf_cache(build_id: &[u8]) -> Option<PathBuf> {
    let folder = std::env::var_os("PERF_BUILDID_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".debug")))?;
    let (first, rest) = build_id.split_first()?;
    Some(folder.join(format!(".build-id/{first:02x}/{}", hex(rest))))
}

pub fn has_dwarf(elf: &object::File<'_>) -> bool {
    elf.section_by_name(".debug_info").is_some_and(|section| section.file_range().is_some())
}

/// What is known of the binary whose debug info is wanted.
pub struct Wanted<'a> {
    pub path: &'a Path,
    pub root: &'a Root,
    pub build_id: Option<&'a [u8]>,
    /// The name and CRC in its `.gnu_debuglink`.
    pub link: Option<(&'a [u8], u32)>,
    /// Other places where this kind of file is installed.
    pub usual: &'a [PathBuf],
}

impl Search {
    /// Fails if a path does not exist, or the servers cannot be asked.
    pub fn check(&self) -> Result<()> {
        for path in &self.paths {
            path.metadata().context(|| format!("cannot look for debug info in {}", path.display()))?;
        }
        match self.debuginfod {
            Some(_) if !is_installed(DOWNLOADER) => {
                Err(error!("cannot ask debuginfod: {DOWNLOADER} is not installed")
                    .help("install the debuginfod package"))
            }
            _ => Ok(()),
        }
    }

    /// The best file that belongs to the binary: one with DWARF, else one with a symbol table.
    pub(super) fn find(&self, wanted: &Wanted<'_>) -> Option<Found> {
        let belongs = |found: &Found| match (wanted.build_id, wanted.link) {
            (Some(id), _) => found.has_id(id),
            (None, Some((_, crc))) => crc32fast::hash(&found.bytes) == crc,
            (None, None) => false,
        };
        let mut with_symbols = None;
        let downloaded = std::iter::once_with(|| self.download(wanted.build_id?)).flatten();
        for found in
            self.candidates(wanted).into_iter().chain(downloaded).filter_map(Found::open).filter(belongs)
        {
            match found.elf().map(|elf| (has_dwarf(&elf), elf.symbol_table().is_some())) {
                Some((true, _)) => return Some(found),
                Some((_, true)) => with_symbols = with_symbols.or(Some(found)),
                _ => {}
            }
        }
        with_symbols
    }

    /// The file that `dwz` moved shared DWARF into.
    pub(super) fn find_supplement(
        &self,
        elf: &object::File<'_>,
        beside: &Path,
        root: &Root,
    ) -> Option<Found> {
        let (name, id) = elf.gnu_debugaltlink().ok()??;
        let name = Path::new(OsStr::from_bytes(name));
        let real = beside.canonicalize().unwrap_or_else(|_| beside.into());
        let usual = [real.with_file_name(name), beside.with_file_name(name), root.reach(name)];
        let wanted = Wanted { path: name, root, build_id: Some(id), link: None, usual: &usual };
        let downloaded = std::iter::once_with(|| self.download(id)).flatten();
        self.candidates(&wanted)
            .into_iter()
            .chain(downloaded)
            .filter_map(Found::open)
            .find(|found| found.has_id(id))
    }

    fn candidates(&self, wanted: &Wanted<'_>) -> Vec<PathBuf> {
        let by_id = wanted
            .build_id
            .and_then(|id| id.split_first())
            .map(|(first, rest)| PathBuf::from(format!(".build-id/{first:02x}/{}.debug", hex(rest))));
        let linked = wanted.link.and_then(|(name, _)| Path::new(OsStr::from_bytes(name)).file_name());
        let mut paths = Vec::new();
        for path in &self.paths {
            paths.push(path.clone());
            paths.extend(by_id.iter().map(|by_id| path.join(by_id)));
            paths.extend(linked.iter().map(|name| path.join(name)));
            if let Some(name) = wanted.path.file_name() {
                paths.extend([path.join(name), path.join(name).with_added_extension("debug")]);
            }
        }
        if let Some(by_id) = by_id {
            let path = Path::new(SYSTEM_FOLDER).join(by_id);
            paths.extend(wanted.root.is_foreign().then(|| wanted.root.reach(&path)));
            paths.push(path);
        }
        if let (Some(name), Some(folder)) = (linked, wanted.path.parent()) {
            let mirrored = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
            let folders = [folder.into(), folder.join(".debug"), mirrored];
            paths.extend(folders.iter().map(|folder| wanted.root.reach(&folder.join(name))));
        }
        paths.extend_from_slice(wanted.usual);
        paths.extend(wanted.build_id.and_then(in_perf_cache).map(|entry| entry.join("debug")));
        paths
    }

    fn download(&self, build_id: &[u8]) -> Option<PathBuf> {
        let output = Command::new(DOWNLOADER)
            .args(["debuginfo", &hex(build_id)])
            .env("DEBUGINFOD_URLS", self.debuginfod.as_ref()?)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        output.status.success().then(|| OsStr::from_bytes(output.stdout.trim_ascii_end()).into())
    }
}

/// The small ELF file of symbols that Fedora packs into `.gnu_debugdata`.
pub fn mini_debug_info(elf: &object::File<'_>) -> Option<Vec<u8>> {
    const LARGEST: u64 = 256 << 20;
    let (packed, mut unpacked) = (elf.section_by_name(".gnu_debugdata")?.data().ok()?, Vec::new());
    lzma_rust2::XzReader::new(packed, false).take(LARGEST).read_to_end(&mut unpacked).ok()?;
    Some(unpacked)
}
