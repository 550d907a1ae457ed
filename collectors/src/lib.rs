//! Everything that measures: child processes, the CPU sampler, unwinding and symbols.
//! Collectors fill the plain rows of `rprof-model` and know nothing of polars.

mod arch;
mod cache;
pub mod cpu;
pub mod display;
pub mod doctor;
mod probes;
pub mod process;
mod procfs;
pub mod symbols;

/// Nanoseconds on `CLOCK_MONOTONIC`, the clock of every recorded `time`.
pub fn now() -> i64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
