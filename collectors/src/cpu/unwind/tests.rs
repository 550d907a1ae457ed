//! The unwinder on real AArch64 binaries, run under QEMU. x86-64 is tested end to end.

use super::{Reach, Registers, StackCopy, Walk};
use crate::arch::Architecture;
use crate::cpu::code::Code;
use crate::cpu::space::AddressSpace;
use crate::procfs::{FileIdentity, Region};
use crate::symbols::{Search, name_recording, plt};
use object::{Object, ObjectSection, ObjectSegment};
use rprof_model::{Info, Profile};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

fn compile(folder: &Path, flags: &[&str]) -> PathBuf {
    let (source, program) = (folder.join("fixture.c"), folder.join("fixture"));
    std::fs::write(&source, include_str!("fixture.c")).unwrap();
    let compiler = Command::new("aarch64-linux-gnu-gcc")
        .args(["-O2", "-g"])
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(&program)
        .status();
    assert!(compiler.expect("the AArch64 compiler is installed").success());
    program
}

/// The names in each sample's stack, outermost first.
fn stacks(flags: &[&str]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let program = compile(folder.path(), &[flags, &["-static"]].concat());
    let output =
        Command::new("qemu-aarch64").args(["-cpu", "max"]).arg(&program).output().expect("QEMU is installed");
    let bytes = std::fs::read(&program).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let text = elf.segments().find(|segment| segment.permissions().executable()).unwrap();
    let region = Region {
        start: text.address(),
        end: text.address() + text.size(),
        offset: text.file_range().0,
        identity: FileIdentity::Inode(program.metadata().unwrap().ino()),
        path: program,
    };
    let architecture = Architecture::of(object::Architecture::Aarch64).unwrap();
    let (mut code, mut space) = (Code::new(architecture), AddressSpace::new(0));
    code.modules.map(&mut space, &region);

    let (mut rest, mut stacks) = (&output.stdout[..], Vec::new());
    while let Some(header) = rest.split_off(..34 * 8) {
        let words: Vec<u64> = header.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let mut registers = Registers::new(architecture, words[32], words[31]);
        architecture
            .perf_registers
            .iter()
            .for_each(|&(perf, dwarf)| registers.set(dwarf, Some(words[usize::from(perf)])));
        let stack = StackCopy { start: words[31], bytes: rest.split_off(..words[33] as usize).unwrap() };
        let mut frames = Vec::new();
        let reach = Walk { code: &mut code, space: &mut space, stack, frames: &mut frames, outermost: None }
            .unwind(&registers, &[]);
        assert_eq!(reach, Reach::Entry, "{flags:?}");
        stacks.push(frames);
    }
    let mut profile = Profile {
        modules: code.modules.rows.clone(),
        locations: code.locations.clone(),
        ..Profile::default()
    };
    let symbols =
        name_recording(&mut profile, &code.modules.backings, &Info::default(), &Search::default()).symbols;
    let names = |frames: &Vec<u32>| {
        frames.iter().rev().map(|&at| &*symbols.of(at)[0].symbol).collect::<Vec<_>>().join(" ")
    };
    stacks.iter().map(names).collect()
}

#[test]
fn aarch64_stacks_cross_a_signal_frame_however_they_were_compiled() {
    for flags in [
        &[][..],
        &["-fomit-frame-pointer"],
        &["-mbranch-protection=standard"],
        &["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
    ] {
        let stacks = stacks(flags);
        assert!(
            stacks.len() >= 200 && stacks.iter().any(|stack| stack.ends_with("handler middle leaf")),
            "{flags:?}"
        );
        for stack in stacks {
            let (below, above) = stack.split_once(" handler").expect(&stack);
            assert!(
                below.starts_with("_start ") && below.contains(" main outer raise "),
                "{flags:?}: {stack}"
            );
            assert!(
                ["", " middle", " middle leaf", " setitimer", " _exit", " _Exit"].contains(&above),
                "{flags:?}: {stack}"
            );
        }
    }
}

#[test]
fn aarch64_stubs_are_named_as_objdump_names_them() {
    let folder = tempfile::tempdir().unwrap();
    let program = compile(folder.path(), &[]);
    let listing =
        Command::new("aarch64-linux-gnu-objdump").args(["-d", "-j", ".plt"]).arg(&program).output().unwrap();
    let bytes = std::fs::read(program).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let stubs: Vec<_> =
        listing.lines().filter_map(|line| line.strip_suffix("@plt>:")?.split_once(" <")).collect();
    assert!(stubs.len() > 5 && elf.section_by_name(".plt").is_some_and(|section| section.size() > 0));
    for (address, name) in stubs {
        let address = u64::from_str_radix(address, 16).unwrap();
        assert_eq!(
            [0, 12].map(|inside| plt::name(&elf, address + inside)),
            [0, 12].map(|_| Some(format!("{name}@plt")))
        );
    }
}
