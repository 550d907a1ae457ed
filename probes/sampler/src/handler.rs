//! The signal handler that takes a sample.

use crate::thread::Thread;
use crate::{SIGNAL, hooks, mailbox, maps, message};
use libc::{c_int, c_void, siginfo_t, ucontext_t};
use rprof_probe_shared::sampler::{Kind, Message};
use std::sync::atomic::Ordering::Relaxed;

pub fn install() {
    // SAFETY: zeroes are a valid `sigaction`, and the handler has the signature of SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_timer as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // A handler of the program's could jump out of ours and leave a slot claimed.
        libc::sigfillset(&mut action.sa_mask);
        hooks::real::sigaction()(SIGNAL, &action, std::ptr::null_mut());
    }
}

extern "C" fn on_timer(_signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes live `info` and `context`. Only our timers send this signal with
    // SI_TIMER, each to its own thread and with that thread's state as its value.
    unsafe {
        if (*info).si_code == libc::SI_TIMER {
            let errno = *libc::__errno_location();
            sample(&*(*info).si_value().sival_ptr.cast(), &*context.cast());
            *libc::__errno_location() = errno;
        }
    }
}

fn sample(thread: &Thread, context: &ucontext_t) {
    // The timer fires only on kernel ticks, so the weight is measured and not assumed.
    let mut message = message(Kind::Sample);
    message.weight = message.cpu_time - thread.sampled_until.replace(message.cpu_time);
    let Some(mailbox) = mailbox().filter(|mailbox| mailbox.is_enabled.load(Relaxed) != 0) else { return };
    maps::send_if_changed();
    let stack_pointer = read_registers(context, &mut message) as usize;
    mailbox.send(&message, |data| {
        let wanted = (mailbox.stack_size.load(Relaxed) as usize).min(data.len());
        if thread.stack.contains(&stack_pointer) {
            let length = wanted.min(thread.stack.end - stack_pointer);
            // SAFETY: the thread's stack is mapped from its pointer to its end.
            unsafe { std::ptr::copy_nonoverlapping(stack_pointer as *const u8, data.as_mut_ptr(), length) };
            return length;
        }
        // The end of a coroutine's stack is not known, so let the kernel find it.
        let span = |start: *const u8| libc::iovec { iov_base: start.cast_mut().cast(), iov_len: wanted };
        // SAFETY: `data` has room for `wanted` bytes, and the kernel checks the source.
        unsafe {
            libc::process_vm_readv(
                message.pid,
                &span(data.as_mut_ptr()),
                1,
                &span(stack_pointer as *const u8),
                1,
                0,
            )
        }
        .max(0) as usize
    });
}

/// Gives the stack pointer.
#[cfg(target_arch = "x86_64")]
fn read_registers(context: &ucontext_t, message: &mut Message) -> u64 {
    use libc::*;
    const BY_DWARF_NUMBER: [c_int; 16] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let saved = |index: c_int| context.uc_mcontext.gregs[index as usize] as u64;
    message.registers[..16].copy_from_slice(&BY_DWARF_NUMBER.map(saved));
    message.program_counter = saved(REG_RIP);
    saved(REG_RSP)
}

/// Gives the stack pointer.
#[cfg(target_arch = "aarch64")]
fn read_registers(context: &ucontext_t, message: &mut Message) -> u64 {
    let saved = &context.uc_mcontext;
    message.registers[..31].copy_from_slice(&saved.regs);
    message.registers[31] = saved.sp;
    message.program_counter = saved.pc;
    saved.sp
}
