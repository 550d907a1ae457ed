//! Turns addresses into functions, files and lines. Each distinct address is named once, when
//! the recording is over, and modules are named in parallel.

pub(crate) mod binary;
pub(crate) mod call_frames;
mod debug_file;
pub(crate) mod demangle;
mod disassembly;
pub(crate) mod dwarf;
mod elf;
pub(crate) mod jit;
mod kallsyms;
pub(crate) mod kernel;
pub(crate) mod plt;
mod reuse;
pub(crate) mod root;
mod table;
mod units;

pub use binary::Binary;
pub use debug_file::Search;
pub(crate) use debug_file::in_perf_cache;
pub use disassembly::{Instruction, disassemble};
pub use jit::JitSource;
pub use kernel::RecordedKernel;
pub use reuse::ReusedCode;

use binary::open_regular;
use debug_file::{Found, Wanted, has_dwarf};
use kallsyms::Kallsyms;
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use root::Root;
use rprof_model::{
    Frame, Info, Location, LocationId, Marker, Module, ModuleKind, Profile, Result, Symbols, hex, unhex,
};
use std::path::{Path, PathBuf};

/// What a module's names are read from.
#[derive(Default)]
pub enum Backing {
    /// Nothing that is open. Debug info may still be found by build id.
    #[default]
    None,
    /// The file that was mapped.
    Elf(Binary),
    /// The files of a runtime.
    Jit(JitSource),
    /// The kernel of another tool's recording.
    Kernel(RecordedKernel),
}

impl Backing {
    /// Opens a module of an earlier recording again, if this machine still has that very file.
    pub fn reopen(module: &Module, info: &Info) -> Self {
        let is_same = |binary: &Binary| match &module.build_id {
            Some(id) => binary.build_id.as_deref().map(hex).as_ref() == Some(id),
            None => Some(binary.modified) == module.modified,
        };
        let path = module.path.as_ref().map(Path::new);
        let backing = match module.kind {
            ModuleKind::File => path.and_then(Binary::open).filter(is_same).map(Self::Elf),
            ModuleKind::Vdso => Binary::vdso().filter(is_same).map(Self::Elf),
            ModuleKind::Jit => path.filter(|_| is_this_boot(info)).map(|path| {
                let since_1970 = std::time::Duration::from_nanos(module.modified.unwrap_or(0) as u64);
                Self::Jit(JitSource {
                    map: path.into(),
                    root: Root::default(),
                    held_map: None,
                    dump: Some(path)
                        .filter(|path| path.extension().is_some_and(|e| e == "dump"))
                        .and_then(open_regular),
                    owner: rustix::process::geteuid().as_raw(),
                    started: std::time::UNIX_EPOCH + since_1970,
                })
            }),
            ModuleKind::Kernel => None,
        };
        backing.unwrap_or_default()
    }
}

fn is_this_boot(info: &Info) -> bool {
    info.boot_id.is_some() && info.boot_id == crate::procfs::boot_id()
}

/// Whether a symbol in `module` only stands in for a name that was not found.
pub fn is_stand_in(symbol: &str, module: &str) -> bool {
    [Marker::Unknown.name(), jit::JIT].contains(&symbol)
        || symbol.strip_prefix(module).is_some_and(|rest| rest.starts_with("+0x"))
}

/// The locations of one module, sorted by address.
#[derive(Clone, Default)]
struct Group {
    locations: Vec<LocationId>,
    addresses: Vec<u64>,
}

fn group_by_module(profile: &Profile) -> Vec<Group> {
    let code = profile.locations.iter().zip(0..).filter_map(|(location, id)| match *location {
        Location::Code { module, address } => Some((module, address, id)),
        Location::Marker(_) => None,
    });
    let mut code: Vec<_> = code.collect();
    code.sort_unstable();
    let mut groups = vec![Group::default(); profile.modules.len()];
    for (module, address, id) in code {
        groups[module as usize].locations.push(id);
        groups[module as usize].addresses.push(address);
    }
    groups
}

/// The names of a profile's locations.
pub struct Names {
    /// By location.
    pub symbols: Symbols,
    /// Has to be applied to each sample.
    pub reused: ReusedCode,
}

/// The frames at one address, outermost first.
type Named = Vec<Frame>;

fn unknown() -> Named {
    vec![Frame::named(Marker::Unknown.name())]
}

/// Names every location of a profile that was just recorded. `backings` go by module id.
pub fn name_recording(profile: &mut Profile, backings: &[Backing], info: &Info, search: &Search) -> Names {
    let stand_in = |location: &Location| match location {
        Location::Marker(marker) => vec![Frame::named(marker.name())],
        Location::Code { .. } => unknown(),
    };
    let mut named: Vec<Named> = profile.locations.iter().map(stand_in).collect();
    let mut reused = ReusedCode::default();
    for (module, group) in
        group_by_module(profile).iter().enumerate().filter(|(_, g)| !g.locations.is_empty())
    {
        if profile.modules[module].kind == ModuleKind::Kernel {
            let (build_id, addresses) = (profile.modules[module].build_id.as_deref(), &group.addresses);
            let (kallsyms, addresses) = match &backings[module] {
                Backing::Kernel(recorded) => recorded.symbols(build_id, addresses),
                _ if is_this_boot(info) => (
                    Kallsyms::read(build_id, addresses[0], addresses[addresses.len() - 1]),
                    addresses.clone(),
                ),
                _ => (None, addresses.clone()),
            };
            let names = kernel::name(profile, kallsyms.as_ref(), &group.locations, &addresses);
            for (name, &location) in names.into_iter().zip(&group.locations) {
                named[location as usize] = name.map_or_else(unknown, |name| vec![Frame::named(name)]);
            }
        } else if profile.modules[module].kind == ModuleKind::Jit {
            name_generated(profile, &backings[module], group, &mut named, &mut reused);
        }
    }
    name_files(profile, backings, info, search, &mut named);
    Names { symbols: named.into_iter().collect(), reused }
}

/// The `symbols` of a saved session, with whatever more `search` can tell.
pub fn name_again(profile: &Profile, symbols: &Symbols, info: &Info, search: &Search) -> Result<Symbols> {
    search.check()?;
    let backings: Vec<_> = profile.modules.iter().map(|module| Backing::reopen(module, info)).collect();
    let mut named: Vec<Named> = symbols.iter().map(Vec::from).collect();
    name_files(profile, &backings, info, search, &mut named);
    Ok(named.into_iter().collect())
}

fn name_generated(
    profile: &mut Profile,
    backing: &Backing,
    group: &Group,
    named: &mut Vec<Named>,
    reused: &mut ReusedCode,
) {
    let mut meanings = match backing {
        Backing::Jit(source) => source.meanings(&group.addresses).into_iter(),
        _ => Vec::new().into_iter(),
    };
    for &location in &group.locations {
        let mut meanings = meanings.next().unwrap_or_default();
        if meanings.len() > 1 && meanings[0].since.is_none() {
            meanings.drain(..meanings.len() - 1);
            let message = "JIT addresses have several names in a perf map, which has no times; the last is shown. \
                           A jitdump tells them apart";
            profile.diagnostics.add("ambiguous-symbols", 1, message);
        }
        let mut meanings = meanings.into_iter();
        named[location as usize] =
            vec![meanings.next().map_or_else(|| Frame::named(jit::JIT), |first| first.frame)];
        for later in meanings {
            reused.add(location, later.since.unwrap_or(0), profile.locations.len() as LocationId);
            profile.locations.push(profile.locations[location as usize]);
            named.push(vec![later.frame]);
        }
    }
}

/// Names the locations in ELF files, the kernel's image among them, where that adds to `named`.
fn name_files(profile: &Profile, backings: &[Backing], info: &Info, search: &Search, named: &mut [Named]) {
    let groups = group_by_module(profile);
    let name_group = |(index, (module, group)): (usize, (&Module, &Group))| {
        let binary = match backings.get(index) {
            Some(Backing::Elf(binary)) => Some(binary),
            _ => None,
        };
        let named = match module.kind {
            _ if group.addresses.is_empty() => None,
            ModuleKind::File | ModuleKind::Vdso => name_file(module, binary, &group.addresses, search),
            ModuleKind::Kernel => name_kernel_image(module, &group.addresses, info, search),
            ModuleKind::Jit => None,
        };
        named.unwrap_or_default()
    };
    let found: Vec<_> =
        profile.modules.par_iter().zip(&groups).enumerate().with_max_len(1).map(name_group).collect();
    for ((module, group), found) in profile.modules.iter().zip(&groups).zip(found) {
        let worth = |frames: &Named| {
            frames.first().map(|f| {
                (
                    !is_stand_in(&f.symbol, &module.name),
                    f.line.is_some(),
                    *f.symbol != *Marker::Unknown.name(),
                )
            })
        };
        for (&location, frames) in group.locations.iter().zip(found) {
            // A location with no frames was hidden before it was saved, and stays so.
            let known = &mut named[location as usize];
            if !known.is_empty() && worth(&frames) > worth(known) {
                *known = frames;
            }
        }
    }
}

fn build_id(module: &Module) -> Option<Vec<u8>> {
    unhex(module.build_id.as_ref()?)
}

fn name_file(
    module: &Module,
    binary: Option<&Binary>,
    addresses: &[u64],
    search: &Search,
) -> Option<Vec<Named>> {
    let bytes = binary.and_then(Binary::bytes);
    let elf = bytes.as_ref().and_then(|bytes| object::File::parse(&**bytes).ok());
    let (build_id, own_root) = (build_id(module), Root::default());
    let wanted = Wanted {
        path: binary
            .map_or_else(|| Path::new(module.path.as_ref().unwrap_or(&module.name)), |binary| &binary.path),
        root: binary.map_or(&own_root, |binary| &binary.root),
        build_id: build_id.as_deref(),
        link: elf.as_ref().and_then(|elf| elf.gnu_debuglink().ok()?),
        usual: &[],
    };
    let debug = if elf.as_ref().is_some_and(has_dwarf) { None } else { search.find(&wanted) };
    let bias = match (module.unread, binary) {
        (false, _) => 0,
        (true, Some(binary)) => binary.bias(0..u64::MAX)?,
        // Only a whole binary tells where file offsets lie; a debug file has moved them.
        (true, None) => Binary::open(&debug.as_ref()?.path)?.bias(0..u64::MAX)?,
    };
    let addresses: Vec<u64> = addresses.iter().map(|address| address.wrapping_add(bias)).collect();
    Some(
        elf::Files { binary: elf, debug: debug.as_ref(), wanted: &wanted, search }
            .name(&module.name, &addresses),
    )
}

fn name_kernel_image(module: &Module, offsets: &[u64], info: &Info, search: &Search) -> Option<Vec<Named>> {
    let (build_id, usual): (_, Vec<PathBuf>) = (build_id(module)?, kernel::usual_images(&info.kernel));
    let root = &Root::default();
    let wanted =
        Wanted { path: Path::new("vmlinux"), root, build_id: Some(&build_id), link: None, usual: &usual };
    let image = search.find(&wanted)?;
    let base = image.elf()?.symbol_by_name(kallsyms::BASE_SYMBOL)?.address();
    // Offset zero stands for an address that kallsyms could not place.
    let addresses: Vec<u64> =
        offsets.iter().map(|&offset| if offset == 0 { 0 } else { base.saturating_add(offset) }).collect();
    Some(
        elf::Files { binary: None, debug: Some(&image), wanted: &wanted, search }
            .name(&module.name, &addresses),
    )
}

/// The separate debug file of a binary, in the usual places.
pub(crate) fn with_debug_file<T>(binary: &Binary, read: impl FnOnce(&object::File<'_>) -> T) -> Option<T> {
    let bytes = binary.bytes()?;
    let link = object::File::parse(&*bytes).ok()?.gnu_debuglink().ok()?;
    let wanted = Wanted {
        path: &binary.path,
        root: &binary.root,
        build_id: binary.build_id.as_deref(),
        link,
        usual: &[],
    };
    Some(read(&Search::default().find(&wanted).as_ref().and_then(Found::elf)?))
}
