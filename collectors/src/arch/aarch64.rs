//! AArch64, as its DWARF ABI numbers it.

use super::{Architecture, CallSite, SCRATCH, SignalFrame};
use std::ops::Range;

pub const ARCHITECTURE: Architecture = Architecture {
    elf: object::Architecture::Aarch64,
    vendor: gimli::Vendor::AArch64,
    stack_pointer: 31,
    frame_pointer: 29,
    link_register: Some(30),
    address_mask: (1 << 48) - 1,
    perf_program_counter: 32,
    #[rustfmt::skip]
    perf_registers: &[
        (19, 19), (20, 20), (21, 21), (22, 22), (23, 23), (24, 24), (25, 25), (26, 26), (27, 27),
        (28, 28), (29, 29), (30, 30), (31, 31),
    ],
    signal_frame: SignalFrame {
        // mov x8, #139; svc #0
        code: &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4],
        // Past the siginfo, the head of the ucontext, the fault address, and x0 to x18.
        offset: 128 + 176 + 8 + 19 * 8,
        registers: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, SCRATCH],
    },
    call_site,
    plt_slot,
    plt_pushes,
};

const BTI_C: &[u8] = &[0x5f, 0x24, 0x03, 0xd5];

fn instruction(code: &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(*code.first_chunk()?))
}

fn call_site(before: [u8; 8], return_address: u64, _code: &Range<u64>) -> CallSite {
    match instruction(&before[4..]) {
        Some(bl) if bl >> 26 == 0b100101 => {
            let offset = i64::from((bl << 6) as i32 >> 4);
            CallSite::Direct(return_address.wrapping_add_signed(offset - 4))
        }
        // blr, with or without authentication.
        Some(blr) if blr & 0xfeff_f000 == 0xd63f_0000 => CallSite::Indirect,
        _ => CallSite::None,
    }
}

fn plt_slot(code: &[u8], address: u64) -> Option<u64> {
    let code = code.strip_prefix(BTI_C).unwrap_or(code);
    let (adrp, ldr) = (instruction(code)?, instruction(code.get(4..)?)?);
    // adrp x16, page; ldr x17, [x16, offset]
    if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let pages = ((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3) << 11;
    let page = (address & !0xfff).wrapping_add_signed(i64::from(pages as i32 >> 11) << 12);
    Some(page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8))
}

fn plt_pushes(entry: [u8; 16], offset: u64) -> i64 {
    // Only the first entry pushes: stp x16, x30, [sp, #-16]!
    if instruction(&entry) == Some(0xa9bf_7bf0) && offset >= 4 { 2 } else { 0 }
}
