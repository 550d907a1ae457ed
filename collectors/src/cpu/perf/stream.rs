//! What a recording asks the kernel for.

use super::access::Access;
use super::event::EventSpec;
use crate::arch;
use crate::cpu::options::{DEFAULT_FREQUENCY, Rate, Sampling, Unwind};
use crate::procfs;
use linux_perf_event_reader::{Endianness, PerfEventAttr, RecordParseInfo};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use rprof_model::{Context, Diagnostics, EventId, Result};

/// The rings of each CPU. They are apart so that a flood of samples cannot cost a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stacks,
    SideBand,
    Switches,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Samples of an event. With no fixed period, each sample states its own.
    Samples { event: EventId, period: Option<u64> },
    /// The stack of each thread that leaves the CPU.
    SwitchStacks,
    /// Mappings, names, forks and exits.
    SideBand,
    /// When each thread leaves the CPU and returns to it.
    Switches,
}

/// One request, which is opened for each thread and CPU.
pub struct Stream {
    pub role: Role,
    pub event: EventSpec,
    pub attr: perf_event_attr,
    pub layout: RecordParseInfo,
    hybrid_pmus: Vec<(u64, Vec<u32>)>,
    only_cpus: Option<Vec<u32>>,
}

const IDENTITY: u32 =
    sys::PERF_SAMPLE_IDENTIFIER | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_CPU;

/// The rate to sample at, within the kernel's limit.
pub fn allowed_rate(rate: Option<Rate>, diagnostics: &mut Diagnostics) -> Option<Rate> {
    let limit = procfs::kernel_setting("perf_event_max_sample_rate").map_or(u64::MAX, |limit| limit as u64);
    match rate.unwrap_or(Rate::Frequency(DEFAULT_FREQUENCY)) {
        Rate::Highest => Some(Rate::Frequency(limit)),
        Rate::Frequency(asked) if asked > limit => {
            let message = format!(
                "sampled at {limit} Hz, not {asked}; raise kernel.perf_event_max_sample_rate for more"
            );
            diagnostics.add("lower-rate", 1, message);
            Some(Rate::Frequency(limit))
        }
        _ => rate,
    }
}

impl Stream {
    pub fn plan(events: &[EventSpec], sampling: &Sampling, access: Access) -> Result<Vec<Self>> {
        let may_see_kernel = access >= Access::Kernel;
        let mut side_band = EventSpec::dummy().attributes(false);
        side_band.set_mmap(1);
        side_band.set_mmap2(1);
        side_band.set_build_id(1);
        side_band.set_comm(1);
        side_band.set_comm_exec(1);
        side_band.set_task(1);
        let mut streams = vec![Self::new(Role::SideBand, EventSpec::dummy(), side_band)?];
        for (event, id) in events.iter().zip(0..) {
            if event.needs_kernel() {
                access.require(Access::Kernel, &format!("sample event '{}'", event.name))?;
            }
            let mut attr = with_stacks(event.attributes(may_see_kernel), sampling);
            let default =
                if event.is_tracepoint() { Rate::Period(1) } else { Rate::Frequency(DEFAULT_FREQUENCY) };
            let period = match sampling.rate.unwrap_or(default) {
                Rate::Frequency(frequency) => {
                    attr.set_freq(1);
                    attr.sample_freq = frequency;
                    None
                }
                // The kernel's timer takes nothing shorter, and does not say so.
                Rate::Period(period) if event.is_clock() => Some(period.max(10_000)),
                Rate::Period(period) => Some(period),
                Rate::Highest => unreachable!("`allowed_rate` gives it a number"),
            };
            // Asked for its period, a software event fires every time. A tracepoint may count many at once.
            let period = period.inspect(|&period| attr.sample_period = period).filter(|&period| period > 1);
            attr.sample_type |= if period.is_none() { sys::PERF_SAMPLE_PERIOD.into() } else { 0 };
            attr.set_exclude_idle(event.is_clock().into());
            streams.push(Self::new(Role::Samples { event: id, period }, event.clone(), attr)?);
        }
        if sampling.wall {
            let mut attr = EventSpec::dummy().attributes(false);
            attr.set_context_switch(1);
            streams.push(Self::new(Role::Switches, EventSpec::dummy(), attr)?);
        }
        if sampling.wall && may_see_kernel {
            let event = EventSpec::software("context-switches", sys::PERF_COUNT_SW_CONTEXT_SWITCHES);
            let mut attr = with_stacks(event.attributes(true), sampling);
            attr.sample_period = 1;
            streams.push(Self::new(Role::SwitchStacks, event, attr)?);
        }
        Ok(streams)
    }

    fn new(role: Role, event: EventSpec, mut attr: perf_event_attr) -> Result<Self> {
        attr.sample_type |= u64::from(IDENTITY);
        attr.set_sample_id_all(1);
        // SAFETY: the kernel's structure is integers throughout, with no padding.
        let bytes = unsafe { std::slice::from_raw_parts((&raw const attr).cast::<u8>(), size_of_val(&attr)) };
        let (parsed, _) = PerfEventAttr::parse::<_, byteorder::NativeEndian>(bytes)
            .context(|| format!("event '{}'", event.name))?;
        let layout = RecordParseInfo::new(&parsed, Endianness::NATIVE);
        Ok(Self { role, hybrid_pmus: event.hybrid_pmus(), only_cpus: event.only_cpus(), event, attr, layout })
    }

    pub fn channel(&self) -> Channel {
        match self.role {
            Role::Samples { .. } | Role::SwitchStacks => Channel::Stacks,
            Role::SideBand => Channel::SideBand,
            Role::Switches => Channel::Switches,
        }
    }

    /// None if the CPU is of a kind that lacks the event.
    pub fn attributes_on(&self, cpu: u32) -> Option<perf_event_attr> {
        let pmu = self.hybrid_pmus.iter().find(|(_, cpus)| cpus.contains(&cpu)).map_or(0, |(pmu, _)| *pmu);
        let has_it = self.only_cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu));
        has_it.then_some(perf_event_attr { config: self.attr.config | pmu << 32, ..self.attr })
    }

    /// Roughly the bytes a second that it writes on a busy CPU.
    pub fn data_rate(&self) -> u64 {
        const UNPREDICTABLE: u64 = 2000;
        let per_second = match self.role {
            Role::Samples { .. } if self.attr.freq() == 1 => self.attr.sample_freq,
            Role::Samples { period: Some(period), .. } if self.event.is_clock() => 1_000_000_000 / period,
            Role::Samples { .. } | Role::SwitchStacks => UNPREDICTABLE,
            Role::SideBand | Role::Switches => 0,
        };
        per_second * u64::from(self.attr.sample_stack_user).max(2048)
    }
}

fn with_stacks(mut attr: perf_event_attr, sampling: &Sampling) -> perf_event_attr {
    attr.sample_type = u64::from(sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_REGS_USER);
    attr.sample_regs_user = arch::NATIVE.perf_register_mask();
    if sampling.unwind != Unwind::None {
        attr.sample_type |= u64::from(sys::PERF_SAMPLE_CALLCHAIN);
        attr.set_exclude_callchain_kernel(attr.exclude_kernel());
    }
    if sampling.unwind == Unwind::Dwarf {
        attr.sample_type |= u64::from(sys::PERF_SAMPLE_STACK_USER);
        attr.sample_stack_user = sampling.stack & !7;
    }
    attr
}
