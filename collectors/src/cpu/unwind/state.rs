//! What is known of a thread: its registers, and a copy of the top of its stack.

use crate::arch::{Architecture, Register, SCRATCH};

/// The registers of one frame.
#[derive(Clone, Debug)]
pub struct Registers {
    pub program_counter: u64,
    /// The stack pointer, or where it is not known, an address that it is not below.
    pub floor: u64,
    values: [u64; SCRATCH as usize + 1],
    known: u64,
}

impl Registers {
    pub fn new(architecture: &Architecture, program_counter: u64, stack_pointer: u64) -> Self {
        let mut registers = Self { program_counter, floor: stack_pointer, values: [0; _], known: 0 };
        registers.set(architecture.stack_pointer, Some(stack_pointer));
        registers
    }

    #[inline]
    pub fn get(&self, register: Register) -> Option<u64> {
        self.values.get(register as usize).copied().filter(|_| self.known >> register & 1 == 1)
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: Option<u64>) {
        self.values[register as usize] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
    }

    pub fn forget_all(&mut self) {
        self.known = 0;
    }
}

/// The bytes from the stack pointer up.
#[derive(Clone, Copy)]
pub struct StackCopy<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    #[inline]
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }
}
