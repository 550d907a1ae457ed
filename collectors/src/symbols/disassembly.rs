//! The instructions of sampled functions, with their source lines.

use super::call_frames::CallFrames;
use super::table::Matches;
use super::{Backing, Search, name_file, with_debug_file};
use capstone::prelude::*;
use rprof_model::{Context, Frame, Info, Module, Result, error};
use std::collections::BTreeSet;

/// No compiler makes a longer function; a symbol that claims more is damaged.
const LONGEST_FUNCTION: u64 = 16 << 20;

/// One machine instruction.
pub struct Instruction {
    /// As the ELF file gives it.
    pub address: u64,
    /// In AT&T syntax on x86, as objdump and perf show it.
    pub text: String,
    /// Its function and those inlined there, outermost first.
    pub frames: Vec<Frame>,
}

/// Every instruction of the functions that hold the sorted `addresses` of a recorded module.
pub fn disassemble(module: &Module, info: &Info, addresses: &[u64]) -> Result<Vec<Instruction>> {
    let missing = || {
        let name = module.path.as_ref().unwrap_or(&module.name);
        error!("cannot disassemble {name}: this machine does not have the file that was recorded")
    };
    let Backing::Elf(binary) = Backing::reopen(module, info) else { return Err(missing()) };
    let bytes = binary.bytes().filter(|_| !module.unread).ok_or_else(missing)?;
    let job = || format!("cannot disassemble {}", module.name);
    let elf = object::File::parse(&*bytes).context(job)?;
    let decoder = match binary.machine {
        object::Architecture::Aarch64 => Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).build(),
        object::Architecture::X86_64 => {
            Capstone::new().x86().mode(arch::x86::ArchMode::Mode64).syntax(arch::x86::ArchSyntax::Att).build()
        }
        other => return Err(error!("{}: {other:?} is not supported", job())),
    };
    let mut decoder = decoder.context(job)?;
    decoder.set_skipdata(true).context(job)?;

    let extents = |elf: &object::File<'_>| {
        let mut matches = Matches::new(addresses);
        matches.offer_all(elf);
        matches
            .finish()
            .map(|(around, _)| around.map(|symbol| (symbol.address, symbol.size)))
            .collect::<Vec<_>>()
    };
    let (own, separate, frames) =
        (extents(&elf), with_debug_file(&binary, extents).unwrap_or_default(), CallFrames::new(&elf));
    let extent = |(index, &address): (usize, &u64)| {
        let described =
            || frames.find(address).map(|found| (found.entry().initial_address(), found.entry().len()));
        own[index].or(separate.get(index).copied().flatten()).or_else(described).unwrap_or((address, 16))
    };
    let mut listing = Vec::new();
    for (start, size) in addresses.iter().enumerate().map(extent).collect::<BTreeSet<_>>() {
        let mut code = vec![0; size.min(LONGEST_FUNCTION) as usize];
        binary.read_code(start, &mut code).ok_or_else(missing)?;
        for decoded in decoder.disasm_all(&code, start).context(job)?.iter() {
            let (operation, operands) = (decoded.mnemonic().unwrap_or("?"), decoded.op_str().unwrap_or(""));
            let target = operands
                .trim_start_matches('#')
                .strip_prefix("0x")
                .and_then(|hex| u64::from_str_radix(hex, 16).ok());
            let is_branch = ["call", "j", "b"].iter().any(|prefix| operation.starts_with(prefix));
            let target = target.filter(|target| is_branch && target.wrapping_sub(start) >= size);
            listing.push((
                decoded.address(),
                format!("{operation} {operands}").trim_end().to_string(),
                target,
            ));
        }
    }
    listing.sort_by_key(|(address, ..)| *address);
    listing.dedup_by_key(|(address, ..)| *address);

    let wanted: BTreeSet<u64> =
        listing.iter().flat_map(|(address, _, target)| [Some(*address), *target]).flatten().collect();
    let wanted: Vec<u64> = wanted.into_iter().collect();
    let named = name_file(module, Some(&binary), &wanted, &Search::default()).ok_or_else(missing)?;
    let frames_at = |address| &named[wanted.partition_point(|&other| other < address)];
    let instruction = |(address, text, target): (u64, String, Option<u64>)| Instruction {
        address,
        text: target.map(|target| format!("{text} <{}>", frames_at(target)[0].symbol)).unwrap_or(text),
        frames: frames_at(address).clone(),
    };
    Ok(listing.into_iter().map(instruction).collect())
}
