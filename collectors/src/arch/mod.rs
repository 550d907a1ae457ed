//! What differs between processors, behind one interface.

mod aarch64;
mod x86_64;

use std::ops::Range;

/// A register, by its DWARF number.
pub type Register = u8;

/// A column past every real register, for a return address that lives in none.
pub const SCRATCH: Register = 32;

/// The instruction before a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallSite {
    /// It is no call, so this is no return address.
    None,
    /// A call to this address in the same file.
    Direct(u64),
    /// A call through a register or memory.
    Indirect,
}

/// Where the kernel saves the interrupted registers, from the stack pointer at `sigreturn`.
pub struct SignalFrame {
    /// The instructions that make the system call.
    pub code: &'static [u8],
    pub offset: i64,
    /// The saved words, in order. [`SCRATCH`] is the program counter.
    pub registers: &'static [Register],
}

pub struct Architecture {
    pub elf: object::Architecture,
    pub vendor: gimli::Vendor,
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// Where a call leaves the return address, unless it pushes it.
    pub link_register: Option<Register>,
    /// The bits of a return address that are not a signature.
    pub address_mask: u64,
    /// perf's number for the program counter.
    pub perf_program_counter: u8,
    /// perf's number and DWARF's for each other register that is sampled.
    pub perf_registers: &'static [(u8, Register)],
    pub signal_frame: SignalFrame,
    /// Decodes the eight bytes before a return address, given where its file has code.
    pub call_site: fn(before: [u8; 8], return_address: u64, code: &Range<u64>) -> CallSite,
    /// The GOT slot that the PLT entry starting with `code`, at `address`, jumps through.
    pub plt_slot: fn(code: &[u8], address: u64) -> Option<u64>,
    /// The words that a PLT entry has pushed before it runs the byte at `offset`.
    pub plt_pushes: fn(entry: [u8; 16], offset: u64) -> i64,
}

#[cfg(target_arch = "x86_64")]
pub const NATIVE: &Architecture = &x86_64::ARCHITECTURE;
#[cfg(target_arch = "aarch64")]
pub const NATIVE: &Architecture = &aarch64::ARCHITECTURE;

/// Has the processor start to load some memory.
#[inline]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}

impl Architecture {
    pub fn of(elf: object::Architecture) -> Option<&'static Self> {
        [&x86_64::ARCHITECTURE, &aarch64::ARCHITECTURE].into_iter().find(|known| known.elf == elf)
    }

    /// The `sample_regs_user` that asks for every register that unwinding can use.
    pub fn perf_register_mask(&self) -> u64 {
        self.perf_registers.iter().fold(1 << self.perf_program_counter, |mask, (perf, _)| mask | 1 << perf)
    }
}
