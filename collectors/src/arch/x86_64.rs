//! x86-64, as the System V ABI numbers it.

use super::{Architecture, CallSite, SCRATCH, SignalFrame};
use std::ops::Range;

pub const ARCHITECTURE: Architecture = Architecture {
    elf: object::Architecture::X86_64,
    vendor: gimli::Vendor::Default,
    stack_pointer: 7,
    frame_pointer: 6,
    link_register: None,
    address_mask: u64::MAX,
    perf_program_counter: 8,
    #[rustfmt::skip]
    perf_registers: &[
        (0, 0), (1, 3), (2, 2), (3, 1), (4, 4), (5, 5), (6, 6), (7, 7),
        (16, 8), (17, 9), (18, 10), (19, 11), (20, 12), (21, 13), (22, 14), (23, 15),
    ],
    signal_frame: SignalFrame {
        // mov $15, %rax; syscall
        code: &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05],
        offset: 40,
        registers: &[8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, SCRATCH],
    },
    call_site,
    plt_slot,
    plt_pushes,
};

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

fn displacement(bytes: &[u8]) -> Option<i64> {
    Some(i32::from_le_bytes(*bytes.first_chunk()?).into())
}

fn call_site(before: [u8; 8], return_address: u64, code: &Range<u64>) -> CallSite {
    let target = displacement(&before[4..]).map(|offset| return_address.wrapping_add_signed(offset));
    if let Some(target) = target.filter(|target| before[3] == 0xe8 && code.contains(target)) {
        return CallSite::Direct(target);
    }
    let is_indirect_call = |length: usize| {
        let instruction = &before[8 - length..];
        let (mode, operation, operand) = (instruction[1] >> 6, instruction[1] >> 3 & 7, instruction[1] & 7);
        let has_index = mode != 3 && operand == 4;
        let base = if has_index { instruction.get(2).map_or(0, |index| index & 7) } else { operand };
        let displacement = match (mode, base) {
            (0, 5) | (2, _) => 4,
            (1, _) => 1,
            _ => 0,
        };
        instruction[0] == 0xff && operation == 2 && length == 2 + usize::from(has_index) + displacement
    };
    if (2..=7).any(is_indirect_call) { CallSite::Indirect } else { CallSite::None }
}

fn plt_slot(code: &[u8], address: u64) -> Option<u64> {
    let mut rest = code.strip_prefix(ENDBR64).unwrap_or(code);
    // mold first loads the entry's index into r11.
    if rest.starts_with(&[0x41, 0xbb]) {
        rest = rest.get(6..)?;
    }
    let operand = rest.strip_prefix(&[0xf2]).unwrap_or(rest).strip_prefix(&[0xff, 0x25])?;
    let next_instruction = address.wrapping_add((code.len() - operand.len() + 4) as u64);
    Some(next_instruction.wrapping_add_signed(displacement(operand)?))
}

fn plt_pushes(entry: [u8; 16], offset: u64) -> i64 {
    match entry {
        // The first entry is reached with an index pushed, and pushes the link map.
        [0xff, 0x35, ..] => 1 + i64::from(offset >= 6),
        [0xff, 0x25, _, _, _, _, 0x68, ..] => i64::from(offset >= 11),
        [0xf3, 0x0f, 0x1e, 0xfa, 0x68, ..] => i64::from(offset >= 9),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_from_other_instructions() {
        let site = |instruction: &[u8]| {
            let mut before = [0x90; 8];
            before[8 - instruction.len()..].copy_from_slice(instruction);
            call_site(before, 0x1000, &(0..0x2000))
        };
        assert_eq!(site(&[0xe8, 0x10, 0, 0, 0]), CallSite::Direct(0x1010));
        assert_eq!(site(&[0xff, 0xd0]), CallSite::Indirect); // call *%rax
        assert_eq!(site(&[0x41, 0xff, 0x54, 0x24, 0x08]), CallSite::Indirect); // call *8(%r12)
        assert_eq!(site(&[0xff, 0x15, 1, 2, 3, 4]), CallSite::Indirect); // call *x(%rip)
        assert_eq!(site(&[0xff, 0xe0]), CallSite::None); // jmp *%rax
        assert_eq!(site(&[0xe8, 0, 0, 0, 0x70]), CallSite::None);
    }
}
