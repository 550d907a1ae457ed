//! What this machine allows and lacks.

use crate::cpu::{Access, available_events};
use crate::process::is_installed;
use crate::procfs;
use crate::symbols::{Binary, kernel, with_debug_file};
use rustix::process::{Resource, getrlimit};
use std::io::BufRead;

/// One thing that was looked at.
pub struct Check {
    /// What it is about.
    pub name: &'static str,
    /// Whether it is there.
    pub is_ok: bool,
    /// What it gives, or why it is missing.
    pub detail: String,
    /// How to get it, if it is missing.
    pub fix: Option<String>,
}

fn check(name: &'static str, is_ok: bool, [gives, lacks, fix]: [&str; 3]) -> Check {
    Check { name, is_ok, detail: if is_ok { gives } else { lacks }.into(), fix: (!is_ok).then(|| fix.into()) }
}

/// Looks at everything.
pub fn examine() -> Vec<Check> {
    let access = Access::probe();
    let level = |name, needed: Access, gives, meanwhile: &str| {
        let (cause, fix) = needed.obstacle();
        check(name, access >= needed, [gives, &format!("{cause}; {meanwhile}"), &fix])
    };
    let program = |name, gives: &str, package: &str| {
        check(
            name,
            is_installed(name),
            [gives, &format!("not installed; {gives}"), &format!("sudo apt-get install {package}")],
        )
    };
    let events = available_events();
    let has_events = |category| events.iter().any(|event| event.category == category);
    let is_root = rustix::process::geteuid().is_root();
    let lockable =
        getrlimit(Resource::Memlock).current.unwrap_or(u64::MAX) / procfs::online_cpus().len() as u64;
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    vec![
        level(
            "perf events",
            Access::User,
            "your own programs can be sampled and attached to",
            "launched programs are sampled by CPU timers",
        ),
        level(
            "kernel stacks",
            Access::Kernel,
            "time in the kernel, and the stack of every wait",
            "time in the kernel is left out",
        ),
        level(
            "whole system",
            Access::System,
            "every process can be sampled",
            "only your own programs can be sampled",
        ),
        check(
            "kernel symbols",
            shows_kernel_addresses(),
            [
                "/proc/kallsyms names kernel frames",
                "/proc/kallsyms hides its addresses",
                "run as root, or `sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`",
            ],
        ),
        check(
            "kernel lines",
            kernel::usual_images(&release).iter().any(|image| image.is_file()),
            [
                "a vmlinux is installed",
                "no vmlinux, so kernel frames have no file or line",
                "sudo apt-get install linux-image-$(uname -r)-dbg",
            ],
        ),
        check(
            "hardware counters",
            has_events("hardware"),
            [
                "cycles, instructions and more",
                "none can be opened; CPU time is sampled by a clock",
                "in a virtual machine, turn on its virtual PMU",
            ],
        ),
        check(
            "tracepoints",
            has_events("tracepoint"),
            ["they can be sampled and counted", "they cannot be listed", "run as root"],
        ),
        check(
            "locked memory",
            is_root || lockable >= 2 << 20,
            [
                "enough for the sample buffers",
                "under 2 MB a CPU, so samples may be lost",
                "sudo sysctl kernel.perf_event_mlock_kb=16384",
            ],
        ),
        check(
            "waiting stacks",
            access >= Access::Kernel
                || procfs::kernel_setting("yama/ptrace_scope").is_none_or(|scope| scope <= 1),
            [
                "wall = true can tell where a thread waits",
                "kernel.yama.ptrace_scope hides the stacks of waiting threads",
                "sudo sysctl kernel.yama.ptrace_scope=1",
            ],
        ),
        check(
            "libc debug info",
            has_libc_debug_info(),
            [
                "libc's inner functions have names and lines",
                "libc's inner functions show as offsets",
                "sudo apt-get install libc6-dbg",
            ],
        ),
        program("Xvfb", "runs GL programs where there is no display", "xvfb"),
        program("glxgears", "the recipe's default program", "mesa-utils"),
        program("glretrace", "captures and replays GL traces", "apitrace"),
        program("debuginfod-find", "downloads debug info when asked to", "debuginfod"),
    ]
}

fn shows_kernel_addresses() -> bool {
    let lines = std::fs::File::open("/proc/kallsyms")
        .map(|file| std::io::BufReader::new(file).lines().map_while(Result::ok));
    // Per-CPU symbols come first, and the first of them is at zero.
    lines.is_ok_and(|lines| lines.take(100).any(|line| !line.starts_with("0000000000000000")))
}

fn has_libc_debug_info() -> bool {
    let regions = procfs::executable_regions(std::process::id() as i32);
    let libc = regions.iter().find(|region| region.path.to_string_lossy().contains("/libc.so"));
    libc.and_then(|libc| with_debug_file(&Binary::open(&libc.path)?, |_| ())).is_some()
}
