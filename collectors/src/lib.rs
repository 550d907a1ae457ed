//! Everything that measures: child processes, the CPU sampler, unwinding and symbols.
//! Collectors fill the plain rows of `rprof-model` and know nothing of polars.

mod arch;
mod cache;
pub mod cpu;
pub mod display;
pub mod doctor;
pub mod gl;
pub mod import;
pub mod instruments;
mod probes;
pub mod process;
mod procfs;
pub mod symbols;

pub use rprof_probe_shared::now;

/// What a session says of the machine that it is made on.
pub fn machine() -> rprof_model::Info {
    let machine = rustix::system::uname();
    let text = |text: &std::ffi::CStr| text.to_string_lossy().into_owned();
    rprof_model::Info {
        host: text(machine.nodename()),
        kernel: text(machine.release()),
        arch: text(machine.machine()),
        boot_id: procfs::boot_id(),
        cpus: procfs::online_cpus().len() as u32,
        clock: "CLOCK_MONOTONIC".into(),
        ..Default::default()
    }
}

/// The id of a name. A new one is added to `new` as well.
fn intern<T: Clone + Eq + std::hash::Hash>(
    ids: &mut foldhash::HashMap<T, u32>,
    new: &mut Vec<T>,
    name: T,
) -> u32 {
    let next = ids.len() as u32;
    *ids.entry(name).or_insert_with_key(|name| {
        new.push(name.clone());
        next
    })
}
