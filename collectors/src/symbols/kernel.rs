//! Names kernel addresses from kallsyms, and finds a `vmlinux` for their lines.

use super::demangle::demangle;
use super::kallsyms::{Kallsyms, address_of, open_running};
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use rprof_model::{Location, Module, ModuleId, ModuleKind, Profile, Text, hex};
use std::path::PathBuf;

/// The module that the kernel's own code is in.
pub const KERNEL: &str = "[kernel]";
/// kallsyms gives no sizes, and no function is longer than this.
const LONGEST_FUNCTION: u64 = 1 << 20;

/// The running kernel, as a module.
pub fn running() -> Module {
    let build_id = || {
        let notes = std::fs::read("/sys/kernel/notes").ok()?;
        let mut notes = NoteIterator::<FileHeader64<_>>::new(object::LittleEndian, 4, &notes).ok()?;
        while let Some(note) = notes.next().ok()? {
            if note.name() == b"GNU" && note.n_type(object::LittleEndian) == object::elf::NT_GNU_BUILD_ID {
                return Some(hex(note.desc()));
            }
        }
        None
    };
    Module { build_id: build_id(), ..Module::named(KERNEL, ModuleKind::Kernel) }
}

/// The kernel that another tool sampled.
#[derive(Default)]
pub struct RecordedKernel {
    /// The list of symbols that was saved for it, if it is not the running kernel.
    pub(crate) kallsyms: Option<Vec<u8>>,
    pub(crate) is_running: bool,
    /// Whether that list has the addresses that were sampled, those of loadable modules too.
    pub(crate) is_same_boot: bool,
    /// Otherwise only the kernel's own code can be named: a symbol, its address then, and that code.
    pub(crate) anchor: Option<(String, u64, std::ops::Range<u64>)>,
}

impl RecordedKernel {
    /// Its symbols, and the sorted `addresses` as those have them.
    pub(super) fn symbols(&self, build_id: Option<&str>, addresses: &[u64]) -> (Option<Kallsyms>, Vec<u64>) {
        let find = || {
            let moved = match &self.anchor {
                _ if self.is_same_boot => addresses.to_vec(),
                None => return None,
                Some((name, then, code)) => {
                    let start = self.is_running.then(open_running).flatten();
                    let now =
                        address_of(start.as_ref().map(|(_, text)| text).or(self.kallsyms.as_ref())?, name)?;
                    let outside = |address: u64| if address < code.start { 0 } else { u64::MAX };
                    let moved = |&address: &u64| {
                        if code.contains(&address) {
                            address.wrapping_sub(*then).wrapping_add(now)
                        } else {
                            outside(address)
                        }
                    };
                    Some(addresses.iter().map(moved).collect::<Vec<_>>()).filter(|moved| moved.is_sorted())?
                }
            };
            let running = || {
                self.is_running.then(|| Kallsyms::read(build_id, moved[0], moved[moved.len() - 1])).flatten()
            };
            Some((running().or_else(|| Kallsyms::of_text(self.kallsyms.clone()?))?, moved))
        };
        find().map_or_else(|| (None, addresses.to_vec()), |(kallsyms, moved)| (Some(kallsyms), moved))
    }
}

/// Where distributions and `make install` put the `vmlinux` of a release.
pub fn usual_images(release: &str) -> Vec<PathBuf> {
    let folders = ["/usr/lib/debug/lib/modules/{}/vmlinux", "/lib/modules/{}/build/vmlinux"];
    let files = ["/usr/lib/debug/boot/vmlinux-{}", "/boot/vmlinux-{}"];
    files.iter().chain(&folders).map(|pattern| pattern.replace("{}", release).into()).collect()
}

/// A named kernel address.
#[derive(Debug, PartialEq)]
struct Placed<'a> {
    name: &'a [u8],
    /// The loadable module, or none for the kernel itself.
    module: Option<&'a [u8]>,
    /// From the kernel's base, or in a loadable module from the function's start.
    offset: u64,
}

/// Places each of the sorted `addresses`.
fn place<'a>(kallsyms: Option<&'a Kallsyms>, addresses: &[u64]) -> Vec<Option<Placed<'a>>> {
    let (base, found) =
        kallsyms.map_or_else(|| (0, vec![None; addresses.len()]), |kallsyms| kallsyms.find(addresses));
    let placed = found.into_iter().zip(addresses).map(|(before, &address)| {
        let symbol = before.filter(|symbol| address - symbol.address < LONGEST_FUNCTION)?;
        Some(match memchr::memchr(b'\t', symbol.name).map(|tab| symbol.name.split_at(tab)) {
            Some((name, [_, b'[', module @ .., b']'])) => {
                Placed { name, module: Some(module), offset: address - symbol.address }
            }
            _ => Placed { name: symbol.name, module: None, offset: address.wrapping_sub(base) },
        })
    });
    placed.collect()
}

/// Names the `locations` at the sorted `addresses`, and moves each to its kernel module. Their
/// addresses become offsets: where the kernel is loaded is a secret, and differs on each boot.
pub fn name(
    profile: &mut Profile,
    kallsyms: Option<&Kallsyms>,
    locations: &[u32],
    addresses: &[u64],
) -> Vec<Option<Text>> {
    let name_one = |(placed, &location): (Option<Placed<'_>>, &u32)| {
        let Location::Code { module, address } = &mut profile.locations[location as usize] else {
            return None;
        };
        *address = placed.as_ref().map_or(0, |placed| placed.offset);
        if let Some(loadable) = placed.as_ref()?.module {
            let name = match loadable {
                b"bpf" => "[bpf]".into(),
                _ => format!("{}.ko", String::from_utf8_lossy(loadable)),
            };
            *module = profile.modules.iter().position(|known| known.name == name).unwrap_or_else(|| {
                profile.modules.push(Module::named(&name, ModuleKind::Kernel));
                profile.modules.len() - 1
            }) as ModuleId;
        }
        Some(demangle(placed?.name).into())
    };
    place(kallsyms, addresses).into_iter().zip(locations).map(name_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loadable_modules_get_their_own_rows_and_no_address_is_kept() {
        let kallsyms = b"ffffffff81000000 T _stext\nffffffff81000100 T schedule\nffffffff81000180 d data\n\
                         ffffffffc0002000 t amdgpu_cs_ioctl\t[amdgpu]\nffffffffc0001000 t drm_ioctl\t[drm]\n";
        let addresses = [0xffffffff81000190, 0xffffffffc0001010, 0xffffffffc0002020, 0xffffffffd0000000];
        let mut profile = Profile::default();
        profile.modules.push(Module::named(KERNEL, ModuleKind::Kernel));
        profile.locations.extend(addresses.map(|address| Location::Code { module: 0, address }));
        let names =
            name(&mut profile, Kallsyms::of_text(kallsyms.into()).as_ref(), &[0, 1, 2, 3], &addresses);
        let rows = names.iter().zip(&profile.locations).map(|(name, location)| {
            let Location::Code { module, address } = *location else { panic!() };
            (name.as_deref(), &*profile.modules[module as usize].name, address)
        });
        let expected = [
            (Some("schedule"), "[kernel]", 0x190),
            (Some("drm_ioctl"), "drm.ko", 0x10),
            (Some("amdgpu_cs_ioctl"), "amdgpu.ko", 0x20),
            (None, "[kernel]", 0),
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
    }
}
