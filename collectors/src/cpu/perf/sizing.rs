//! How large the rings are, and how often they have to be drained.

use super::ring::Ring;
use super::stream::{Channel, Stream};
use crate::procfs;
use rprof_model::{Context, Diagnostics, Result, error};
use std::time::Duration;

/// The memory that all the rings for stacks may lock together.
const RING_BUDGET: u64 = 256 << 20;
/// A ring for stacks has to hold two of the largest records.
const SMALLEST_RING: usize = 128 << 10;

/// The time in which a ring of stacks fills to under a half, if only clocks write to it. Draining
/// them all at that pace takes one wake-up, where the rings would ask for one each.
pub fn pace(streams: &[Stream], ring_size: usize) -> Option<Duration> {
    let mut stacks = streams.iter().filter(|stream| stream.channel() == Channel::Stacks);
    let data_rate: u64 = streams.iter().map(Stream::data_rate).sum();
    stacks
        .all(|stream| stream.event.is_clock())
        .then(|| Duration::from_secs_f64(0.45 * ring_size as f64 / data_rate.max(1) as f64))
}

/// Makes the rings, halving them until the limit on locked memory allows them.
pub fn allocate_rings(
    streams: &[Stream],
    diagnostics: &mut Diagnostics,
) -> Result<Vec<(u32, Channel, Ring)>> {
    let cpus = procfs::online_cpus();
    let eighth_of_a_second = streams.iter().map(Stream::data_rate).sum::<u64>() / 8;
    let wanted = 1
        << eighth_of_a_second
            .next_power_of_two()
            .min(RING_BUDGET / cpus.len() as u64)
            .clamp(1 << 20, 32 << 20)
            .ilog2();
    let channels = [Channel::Stacks, Channel::SideBand, Channel::Switches];
    let channels: Vec<_> =
        channels.into_iter().filter(|&channel| streams.iter().any(|s| s.channel() == channel)).collect();
    let mut size = wanted;
    loop {
        let ring = |(cpu, channel)| {
            let small = (size / 4).min(256 << 10);
            let ring = match channel {
                Channel::Stacks if pace(streams, size).is_some() => Ring::new(cpu, size, size as u32),
                Channel::Stacks => Ring::new(cpu, size, size as u32 / 4),
                // A file has to be opened at once: its process may be gone in a moment.
                Channel::SideBand => Ring::new(cpu, small, 1),
                Channel::Switches => Ring::new(cpu, small, small as u32 / 4),
            };
            Ok((cpu, channel, ring?))
        };
        let every = cpus.iter().flat_map(|&cpu| channels.iter().map(move |&channel| (cpu, channel)));
        match every.map(ring).collect::<std::io::Result<Vec<_>>>() {
            Ok(rings) => {
                let message = format!(
                    "buffers are {} KB a CPU, not {}, so samples may be lost; raise `ulimit -l`",
                    size >> 10,
                    wanted >> 10
                );
                diagnostics.add("small-buffers", (size < wanted / 8).into(), message);
                return Ok(rings);
            }
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                match size / 2 {
                    ..SMALLEST_RING => {
                        return Err(error!("cannot lock memory for the sample buffers").help(
                            "raise `ulimit -l` or kernel.perf_event_mlock_kb, or end another recording",
                        ));
                    }
                    half => size = half,
                }
            }
            Err(cause) => return Err(cause).context(|| "cannot make the sample buffers"),
        }
    }
}
