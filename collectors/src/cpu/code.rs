//! Each distinct code address, and what the unwinder has worked out about it.

use super::modules::{KERNEL, Modules};
use super::space::{AddressSpace, Content};
use super::unwind::{Rule, Step};
use crate::arch::{Architecture, CallSite};
use crate::symbols::call_frames::CallFrames;
use crate::symbols::{Binary, plt, with_debug_file};
use foldhash::HashMap;
use rprof_model::{Location, LocationId, Marker, ModuleId, ModuleKind};
use std::ops::Range;

/// What unwinding needs of a binary. It is read when a sample first falls there.
struct Tables {
    frames: CallFrames<'static>,
    stubs: Vec<Range<u64>>,
    /// Whether its debug file has been searched for a `.debug_frame`.
    is_complete: bool,
}

pub struct Code {
    pub architecture: &'static Architecture,
    pub modules: Modules,
    pub locations: Vec<Location>,
    ids: HashMap<(ModuleId, u64), LocationId>,
    steps: Vec<Option<Step>>,
    call_sites: HashMap<LocationId, CallSite>,
    tables: HashMap<ModuleId, Option<Tables>>,
    context: gimli::UnwindContext<usize>,
}

/// The location of a marker.
pub const fn marker(marker: Marker) -> LocationId {
    marker as LocationId
}

impl Code {
    pub fn new(architecture: &'static Architecture) -> Self {
        Self {
            architecture,
            modules: Modules::new(),
            locations: Marker::ALL.map(Location::Marker).into(),
            ids: HashMap::default(),
            steps: Marker::ALL.map(|_| None).into(),
            call_sites: HashMap::default(),
            tables: HashMap::default(),
            context: gimli::UnwindContext::new(),
        }
    }

    /// The location of an address of a process, if it lies in code.
    #[inline]
    pub fn locate(&mut self, space: &mut AddressSpace, address: u64) -> Option<LocationId> {
        Some(match space.find(address)? {
            Content::Module { id, bias } => self.intern(id, address.wrapping_add(bias)),
            Content::Generated => {
                let module = self.modules.generated(space);
                self.intern(module, address)
            }
        })
    }

    pub fn locate_in_kernel(&mut self, address: u64) -> LocationId {
        self.intern(KERNEL, address)
    }

    #[inline]
    fn intern(&mut self, module: ModuleId, address: u64) -> LocationId {
        *self.ids.entry((module, address)).or_insert_with(|| {
            self.locations.push(Location::Code { module, address });
            self.steps.push(None);
            (self.locations.len() - 1) as LocationId
        })
    }

    fn place(&self, location: LocationId) -> Option<(ModuleId, u64)> {
        match self.locations[location as usize] {
            Location::Code { module, address } => Some((module, address)),
            Location::Marker(_) => None,
        }
    }

    pub fn module_of(&self, location: LocationId) -> Option<ModuleId> {
        self.place(location).map(|(module, _)| module)
    }

    pub fn is_generated(&self, location: LocationId) -> bool {
        self.module_of(location).is_some_and(|id| self.modules.rows[id as usize].kind == ModuleKind::Jit)
    }

    #[inline]
    pub fn step(&mut self, location: LocationId) -> &Step {
        if self.steps[location as usize].is_none() {
            self.steps[location as usize] =
                self.place(location).and_then(|(module, at)| self.compile(module, at));
        }
        self.steps[location as usize].get_or_insert(Step::Undescribed)
    }

    #[cold]
    fn compile(&mut self, module: ModuleId, address: u64) -> Option<Step> {
        self.load_tables(module);
        let (binary, tables) = (self.modules.binary(module)?, self.tables.get_mut(&module)?.as_mut()?);
        let described = Step::compile(&tables.frames, &mut self.context, address);
        let is_plain = matches!(&described, Step::Rule(rule) if !rule.is_signal_frame);
        if !is_plain && is_sigreturn(self.architecture, binary, address) {
            return Some(Step::Rule(Rule::signal_frame(self.architecture)));
        }
        if !matches!(described, Step::Undescribed) {
            return Some(described);
        }
        // lld and mold write no call frames for their stubs, nor older glibc for its loader's entry.
        if let Some(stubs) = tables.stubs.iter().find(|stubs| stubs.contains(&address)) {
            let (offset, mut entry) = ((address - stubs.start) % 16, [0; 16]);
            binary.read_code(address - offset, &mut entry)?;
            let words = (self.architecture.plt_pushes)(entry, offset);
            return Some(Step::Rule(Rule::after_pushing(self.architecture, words)));
        }
        const ENTRY_CODE: u64 = 80;
        if binary.entry != 0 && address.wrapping_sub(binary.entry) < ENTRY_CODE && is_loader(binary) {
            return Some(Step::Outermost);
        }
        if !std::mem::replace(&mut tables.is_complete, true) {
            with_debug_file(binary, |debug| tables.frames.use_debug_frame_of(debug));
        }
        Some(Step::compile(&tables.frames, &mut self.context, address))
    }

    fn load_tables(&mut self, module: ModuleId) {
        self.tables.entry(module).or_insert_with(|| {
            self.modules.pin(module);
            let bytes = self
                .modules
                .binary(module)
                .filter(|binary| binary.machine == self.architecture.elf)?
                .bytes()?;
            let elf = object::File::parse(&*bytes).ok()?;
            let frames = CallFrames::new(&elf).into_owned();
            Some(Tables { is_complete: frames.has_debug_frame(), frames, stubs: plt::sections(&elf) })
        });
    }

    /// The instruction that ends at a caller's location.
    pub fn call_site(&mut self, caller: LocationId) -> CallSite {
        let place = self.place(caller);
        *self.call_sites.entry(caller).or_insert_with(|| {
            let decode = || {
                let ((module, address), mut before) = (place?, [0; 8]);
                let binary = self.modules.binary(module)?;
                binary.read_code(address.checked_sub(7)?, &mut before)?;
                Some((self.architecture.call_site)(before, address + 1, binary.code_around(address)?))
            };
            decode().unwrap_or(CallSite::None)
        })
    }

    fn tables_beside(&mut self, location: LocationId) -> Option<&Tables> {
        let module = self.module_of(location)?;
        self.load_tables(module);
        self.tables.get(&module)?.as_ref()
    }

    /// Whether `address`, in the same file as `location`, is a PLT stub.
    pub fn is_stub(&mut self, location: LocationId, address: u64) -> bool {
        self.tables_beside(location)
            .is_some_and(|tables| tables.stubs.iter().any(|stubs| stubs.contains(&address)))
    }

    /// Whether `address`, in the same file as `location`, has call frame information.
    pub fn is_described(&mut self, location: LocationId, address: u64) -> bool {
        self.tables_beside(location).is_some_and(|tables| tables.frames.find(address).is_some())
    }
}

/// Whether `address` is in the signal trampoline, or is the byte before it that stands for a
/// return to it. musl and AArch64's vDSO give it no call frames.
fn is_sigreturn(architecture: &Architecture, binary: &Binary, address: u64) -> bool {
    let (code, mut nearby) = (architecture.signal_frame.code, [0; 32]);
    let nearby = &mut nearby[..2 * code.len()];
    binary.read_code(address.wrapping_sub(code.len() as u64 - 1), nearby).is_some()
        && nearby.windows(code.len()).any(|window| window == code)
}

fn is_loader(binary: &Binary) -> bool {
    binary.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
}
