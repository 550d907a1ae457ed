//! Opens the file behind each mapping while it can still be had.

use super::space::{AddressSpace, Content};
use crate::procfs::{self, FileIdentity, Region};
use crate::symbols::binary::open_regular;
use crate::symbols::root::{Root, Roots};
use crate::symbols::{Backing, Binary, JitSource, in_perf_cache, jit, kernel};
use foldhash::HashMap;
use rprof_model::{Module, ModuleId, ModuleKind, hex};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub const KERNEL: ModuleId = 0;
/// The temporary space that private copies of binaries may take.
const COPY_BUDGET: u64 = 512 << 20;

/// Where and when a file of records was made, as far as that lets us trust this machine's files.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// When it was written, in nanoseconds since 1970, if that was on this machine.
    pub written_here: Option<i64>,
    /// The same, and since this machine last started.
    pub is_this_boot: bool,
    /// Its owner.
    pub user: u32,
}

pub struct Modules {
    pub rows: Vec<Module>,
    pub backings: Vec<Backing>,
    /// The rows that the journal has yet to be told of.
    pub changed: Vec<ModuleId>,
    by_file: HashMap<(PathBuf, FileIdentity), ModuleId>,
    roots: Roots,
    copy_budget: u64,
    started: SystemTime,
    /// None while recording.
    origin: Option<Origin>,
}

impl Modules {
    pub fn new() -> Self {
        Self {
            rows: vec![kernel::running()],
            backings: vec![Backing::None],
            changed: vec![KERNEL],
            by_file: HashMap::default(),
            roots: Roots::new(),
            copy_budget: COPY_BUDGET,
            started: SystemTime::now(),
            origin: None,
        }
    }

    pub fn set_origin(&mut self, origin: Origin) {
        (self.origin, self.copy_budget) = (Some(origin), 0);
        self.rows[KERNEL as usize].build_id = None;
    }

    /// A file that another tool saw mapped: by its build id, or else if it has not changed since.
    fn open_again(region: &Region, origin: Origin) -> Option<Binary> {
        let is_vdso = !region.path.is_absolute();
        let here = || if is_vdso { Binary::vdso() } else { Binary::open(&region.path) };
        let FileIdentity::BuildId(id) = &region.identity else {
            let is_unchanged =
                |binary: &Binary| binary.is(&region.identity) && Some(binary.modified) <= origin.written_here;
            return here().filter(|binary| if is_vdso { origin.is_this_boot } else { is_unchanged(binary) });
        };
        let kept = || {
            let entry = in_perf_cache(id)?;
            let file = open_regular(&entry.join(if is_vdso { "vdso" } else { "elf" }))
                .or_else(|| open_regular(&entry))?;
            Binary::new(file, &region.path, Root::default())
        };
        here()
            .filter(|binary| binary.is(&region.identity))
            .or_else(|| kept().filter(|binary| binary.is(&region.identity)))
    }

    pub fn binary(&self, id: ModuleId) -> Option<&Binary> {
        match &self.backings[id as usize] {
            Backing::Elf(binary) => Some(binary),
            _ => None,
        }
    }

    /// Makes sure of a module's names, before its file can change or go.
    pub fn pin(&mut self, id: ModuleId) {
        match &mut self.backings[id as usize] {
            Backing::Elf(binary) => binary.pin(&mut self.copy_budget),
            Backing::Jit(source) => source.held_map = source.perf_map(),
            Backing::None | Backing::Kernel(_) => {}
        }
    }

    /// Adds a region to a process.
    pub fn map(&mut self, space: &mut AddressSpace, region: &Region) -> Content {
        let content = self.content(space, region);
        space.map(region.start, region.end, content);
        content
    }

    fn content(&mut self, space: &mut AddressSpace, region: &Region) -> Content {
        let path = region.path.as_os_str().as_bytes();
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start.as_bytes()));
        let is_file =
            path.starts_with(b"/") && !starts_with_any(&["//anon", "/dev/zero", "/anon_hugepage", "/SYSV"]);
        let name = region.path.file_name().unwrap_or_default().to_string_lossy();
        if is_file && name.starts_with("jit-") && name.ends_with(".dump") {
            self.attach_jitdump(space, region);
        } else if is_file || path == b"[vdso]" {
            let id = self.file(space.pid, region);
            let offsets = region.offset..region.offset.saturating_add(region.end - region.start);
            let bias = self.binary(id).and_then(|binary| binary.bias(offsets));
            // Runtimes map their code twice through a memory file, to write and to run it.
            if bias.is_some() || !starts_with_any(&["/memfd:"]) {
                let bias = bias.unwrap_or(0).wrapping_add(region.offset).wrapping_sub(region.start);
                return Content::Module { id, bias };
            }
        }
        if path != b"[vsyscall]" {
            self.generated(space);
        }
        Content::Generated
    }

    fn push(&mut self, row: Module, backing: Backing) -> ModuleId {
        let id = self.rows.len() as ModuleId;
        self.rows.push(row);
        self.backings.push(backing);
        self.changed.push(id);
        id
    }

    fn file(&mut self, pid: i32, region: &Region) -> ModuleId {
        let is_vdso = !region.path.is_absolute();
        // A 32-bit process has a vDSO of its own, which we do not.
        let is_our_vdso = is_vdso && region.start > u32::MAX.into();
        let identity = if is_vdso && self.origin.is_none() {
            FileIdentity::Inode(is_our_vdso.into())
        } else {
            region.identity.clone()
        };
        let key = (region.path.clone(), identity);
        let known = self.by_file.get(&key).copied();
        let is_settled = |&id: &ModuleId| match (&key.1, self.binary(id)) {
            _ if is_vdso || self.origin.is_some() => true,
            (FileIdentity::BuildId(_), Some(_)) => true,
            // An inode keeps its number when it is written over, and passes it on when it is deleted.
            (FileIdentity::Inode(_), Some(binary)) => binary.is_still_at_its_path(),
            (_, None) => false,
        };
        if let Some(id) = known.filter(is_settled) {
            return id;
        }
        let binary = match self.origin {
            _ if is_vdso && !is_our_vdso => None,
            Some(origin) => Self::open_again(region, origin),
            None if is_vdso => Binary::vdso(),
            None => self.open(pid, region),
        };
        let build_id = match (&binary, &key.1) {
            (Some(binary), _) => binary.build_id.as_deref().map(hex),
            (None, FileIdentity::BuildId(id)) => Some(hex(id)),
            (None, FileIdentity::Inode(_)) => None,
        };
        let row = Module {
            name: region.path.file_name().unwrap_or_default().to_string_lossy().into(),
            kind: if is_vdso { ModuleKind::Vdso } else { ModuleKind::File },
            path: (!is_vdso).then(|| region.path.to_string_lossy().into()),
            build_id,
            modified: binary.as_ref().filter(|_| !is_vdso).map(|binary| binary.modified),
            unread: binary.is_none(),
        };
        let same = self.rows.iter().position(|known| *known == row).map(|id| id as ModuleId);
        let id = same.or(known.filter(|_| binary.is_none()));
        let id = id.unwrap_or_else(|| self.push(row, binary.map_or(Backing::None, Backing::Elf)));
        self.by_file.insert(key, id);
        id
    }

    /// Tries each way to the file, and takes the first that is the one which was mapped.
    fn open(&mut self, pid: i32, region: &Region) -> Option<Binary> {
        let root = self.roots.of(pid);
        let by_name =
            root.clone().into_iter().chain(self.roots.all()).map(|root| (root.reach(&region.path), root));
        let links = [
            format!("/proc/{pid}/map_files/{:x}-{:x}", region.start, region.end),
            format!("/proc/{pid}/exe"),
        ];
        let by_link = links.into_iter().map(|link| (link.into(), root.clone().unwrap_or_default()));
        let open = |(path, root): (PathBuf, Root)| Binary::new(open_regular(&path)?, &region.path, root);
        by_name.chain(by_link).filter_map(open).find(|binary| binary.is(&region.identity))
    }

    /// The module of a process's generated code.
    pub fn generated(&mut self, space: &mut AddressSpace) -> ModuleId {
        let pid = space.pid;
        *space.generated.get_or_insert_with(|| {
            if let Some(origin) = self.origin {
                let map = format!("/tmp/perf-{pid}.map").into();
                let source = JitSource {
                    map,
                    root: Root::default(),
                    held_map: None,
                    dump: None,
                    owner: origin.user,
                    started: procfs::boot_time(),
                };
                return self.push(
                    Module::named(jit::JIT, ModuleKind::Jit),
                    if origin.is_this_boot { Backing::Jit(source) } else { Backing::None },
                );
            }
            let age = procfs::stat(pid).map(|stat| {
                let since_boot = rustix::time::clock_gettime(rustix::time::ClockId::Boottime).tv_sec as u64;
                Duration::from_secs(
                    since_boot.saturating_sub(stat.started / rustix::param::clock_ticks_per_second()),
                )
            });
            // Both clocks were rounded to the second.
            let started = age.map_or(self.started, |age| SystemTime::now() - age) - Duration::from_secs(1);
            let map = format!("/tmp/perf-{}.map", procfs::status(pid, "NSpid").unwrap_or(pid));
            let source = JitSource {
                map: map.clone().into(),
                root: self.roots.of(pid).unwrap_or_default(),
                held_map: None,
                dump: None,
                owner: procfs::status(pid, "Uid").unwrap_or_else(|| rustix::process::geteuid().as_raw()),
                started,
            };
            let modified = started.duration_since(UNIX_EPOCH).ok().map(|time| time.as_nanos() as i64);
            self.push(
                Module { path: Some(map), modified, ..Module::named(jit::JIT, ModuleKind::Jit) },
                Backing::Jit(source),
            )
        })
    }

    /// A runtime maps its jitdump only to tell profilers where it is.
    fn attach_jitdump(&mut self, space: &mut AddressSpace, region: &Region) {
        let id = self.generated(space);
        if let Backing::Jit(source) = &mut self.backings[id as usize] {
            let link = format!("/proc/{}/map_files/{:x}-{:x}", space.pid, region.start, region.end);
            let by_link = || open_regular(Path::new(&link)).filter(|_| self.origin.is_none());
            source.dump = open_regular(&source.root.reach(&region.path)).or_else(by_link);
            self.rows[id as usize].path = Some(region.path.to_string_lossy().into());
            self.changed.push(id);
        }
    }
}
