//! Copies what matters of the kernel's records into a batch.

use crate::arch::Architecture;
use crate::cpu::record::{Batch, Capture, Cause, Record, ThreadId};
use crate::cpu::unwind::Registers;
use crate::procfs::{FileIdentity, Region};
use linux_perf_event_reader::{
    CommonData, ContextSwitchRecord, CpuMode, EventRecord, Mmap2FileId, RawData, Regs, SampleRecord,
    TaskWasPreempted,
};
use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER};
use rprof_model::Wait;

/// Takes a sample. Its stack is copied no further than `stack_end`.
pub fn sample(
    architecture: &Architecture,
    sample: &SampleRecord<'_>,
    cause: Cause,
    stack_end: Option<u64>,
    batch: &mut Batch,
) -> Option<Record> {
    let thread = ThreadId { pid: sample.pid?, tid: sample.tid? };
    // A guest's code cannot be named, and the stack that comes with it is its host's.
    if matches!(sample.cpu_mode, CpuMode::GuestKernel | CpuMode::GuestUser | CpuMode::Hypervisor) {
        let (kernel, chain, stack) = Default::default();
        let cpu = sample.cpu;
        return Some(Record::Capture(Capture { thread, cpu, cause, kernel, chain, registers: None, stack }));
    }
    let mut frames_in = |wanted| {
        let (start, mut context) = (batch.addresses.len(), 0);
        let entries =
            sample.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)));
        let inside = entries.filter(|&entry| {
            if entry >= PERF_CONTEXT_MAX {
                context = entry;
            }
            entry < PERF_CONTEXT_MAX && context == wanted
        });
        batch.addresses.extend(inside);
        start..batch.addresses.len()
    };
    let (mut kernel, mut chain) = (frames_in(PERF_CONTEXT_KERNEL), frames_in(PERF_CONTEXT_USER));
    // The user's chain starts with the program counter.
    let running = chain
        .next()
        .map(|first| batch.addresses[first])
        .or(sample.ip.filter(|_| sample.cpu_mode == CpuMode::User));
    let registers = match &sample.user_regs {
        Some(sampled) => registers(architecture, sampled),
        None => running.map(|address| Registers::new(architecture, address, 0)),
    };
    if kernel.is_empty() && sample.cpu_mode == CpuMode::Kernel {
        batch.addresses.push(sample.ip?);
        kernel = chain.end..chain.end + 1;
    }
    let start = batch.stacks.len();
    let needed = stack_end
        .zip(registers.as_ref())
        .and_then(|(end, registers)| end.checked_sub(registers.floor))
        .unwrap_or(u64::MAX);
    match sample.user_stack.and_then(|(bytes, valid)| bytes.get(0..valid.min(needed) as usize)) {
        Some(RawData::Single(bytes)) => batch.stacks.extend_from_slice(bytes),
        Some(RawData::Split(first, second)) => {
            [first, second].iter().for_each(|part| batch.stacks.extend_from_slice(part))
        }
        None => {}
    }
    let registers = registers.map(|registers| batch.push_registers(registers));
    Some(Record::Capture(Capture {
        thread,
        cpu: sample.cpu,
        cause,
        kernel,
        chain,
        registers,
        stack: start..batch.stacks.len(),
    }))
}

fn registers(architecture: &Architecture, sampled: &Regs<'_>) -> Option<Registers> {
    // The kernel's own workers inside a process have registers, all zero.
    let program_counter =
        sampled.get(architecture.perf_program_counter.into()).filter(|&address| address != 0)?;
    let mut registers = Registers::new(architecture, program_counter, 0);
    for &(perf, dwarf) in architecture.perf_registers {
        registers.set(dwarf, sampled.get(perf.into()));
    }
    registers.floor = registers.get(architecture.stack_pointer)?;
    Some(registers)
}

/// Takes a record about processes, mappings or the scheduler.
pub fn side_band(record: EventRecord<'_>, common: &CommonData) -> Option<Record> {
    Some(match record {
        EventRecord::Mmap(map) if map.is_executable && map.pid > 0 => {
            let (end, path) =
                (map.address.saturating_add(map.length), Region::clean_path(&map.path.as_slice()));
            let region = Region {
                start: map.address,
                end,
                offset: map.page_offset,
                path,
                identity: FileIdentity::Inode(0),
            };
            Record::Map { pid: map.pid, region: region.into(), is_new: true }
        }
        EventRecord::Mmap2(map) if map.protection & libc::PROT_EXEC as u32 != 0 => {
            let region = Region {
                start: map.address,
                end: map.address.saturating_add(map.length),
                offset: map.page_offset,
                path: Region::clean_path(&map.path.as_slice()),
                identity: match map.file_id {
                    Mmap2FileId::BuildId(id) => FileIdentity::BuildId(id),
                    Mmap2FileId::InodeAndVersion(file) => FileIdentity::Inode(file.inode),
                },
            };
            (map.pid > 0).then(|| Record::Map { pid: map.pid, region: region.into(), is_new: true })?
        }
        EventRecord::Comm(name) if name.pid > 0 => Record::Name {
            thread: ThreadId { pid: name.pid, tid: name.tid },
            name: String::from_utf8_lossy(&name.name.as_slice()).into(),
            is_exec: name.is_execve,
        },
        EventRecord::Fork(fork) if fork.pid > 0 => Record::Fork {
            child: ThreadId { pid: fork.pid, tid: fork.tid },
            parent: ThreadId { pid: fork.ppid, tid: fork.ptid },
        },
        EventRecord::Exit(exit) if exit.pid > 0 => Record::Exit(ThreadId { pid: exit.pid, tid: exit.tid }),
        EventRecord::ContextSwitch(switch) => {
            let thread = ThreadId { pid: common.pid?, tid: common.tid? };
            match switch {
                ContextSwitchRecord::In { .. } => Record::SwitchIn(thread),
                ContextSwitchRecord::Out { preempted, .. } => {
                    let wait =
                        if preempted == TaskWasPreempted::Yes { Wait::Preempted } else { Wait::Blocked };
                    Record::SwitchOut { thread, cpu: common.cpu, wait }
                }
            }
        }
        _ => return None,
    })
}
