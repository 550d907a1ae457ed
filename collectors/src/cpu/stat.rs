//! Exact counts for a run of a command, and the events that there are to count.

use super::perf::access::{Access, explain};
use super::perf::counter::{Counter, multiplexing_scale};
use super::perf::event::{self, EventSpec};
use super::perf::tracefs::Tracefs;
use crate::process::{Child, Command};
use perf_event_open_sys::bindings::perf_event_attr;
use rprof_model::{Result, error};

/// Counted when no event is named, where the machine has them.
const USUAL: [&str; 7] = [
    "context-switches",
    "cpu-migrations",
    "page-faults",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
];

/// One figure of one run.
#[derive(Clone, Debug)]
pub struct Measure {
    /// What was measured.
    pub name: String,
    /// `ns`, `bytes` or `count`.
    pub unit: &'static str,
    /// None if the event never had a counter, or the program is setuid.
    pub value: Option<f64>,
    /// The share of the run that was counted, from 0 to 100. Below 100 the value is scaled up.
    pub counted_pct: f64,
}

/// An event that this machine has.
pub struct AvailableEvent {
    /// The name to ask for it by.
    pub name: String,
    /// `software`, `hardware`, `cache`, `pmu` or `tracepoint`.
    pub category: &'static str,
    /// The unit of its counts.
    pub unit: &'static str,
}

/// Opens an event for a process and its children, on each kind of core.
fn open(event: &EventSpec, access: Access, pid: i32) -> Result<Vec<Counter>> {
    let needed = if event.needs_kernel() { Access::Kernel } else { Access::User };
    access.require(needed, &format!("count event '{}'", event.name))?;
    let mut attr = event.attributes(access >= Access::Kernel);
    attr.set_inherit(1);
    attr.set_enable_on_exec(1);
    let mut pmus: Vec<u64> = event.hybrid_pmus().into_iter().map(|(pmu, _)| pmu).collect();
    pmus.resize(pmus.len().max(1), 0);
    let open =
        |pmu: u64| Counter::open(&perf_event_attr { config: attr.config | pmu << 32, ..attr }, pid, None);
    pmus.into_iter().map(open).collect::<std::io::Result<_>>().map_err(|cause| explain(event, pid, cause))
}

/// The events that this user can count here.
pub fn available_events() -> Vec<AvailableEvent> {
    let access = Access::probe();
    let opened = event::candidates().into_iter().filter(|event| open(event, access, 0).is_ok());
    let opened = opened.map(|event| AvailableEvent {
        category: event.category(),
        unit: event.unit(),
        name: event.name,
    });
    // Tracepoints are not tried: closing one takes the kernel tens of milliseconds.
    let tracepoints =
        Tracefs::open().ok().filter(|_| access >= Access::Kernel).map(|tracefs| tracefs.names());
    let tracepoints = tracepoints.into_iter().flatten().map(|name| AvailableEvent {
        name,
        category: "tracepoint",
        unit: "count",
    });
    opened.chain(tracepoints).collect()
}

/// The means to measure runs of a command.
pub struct Stat {
    access: Access,
    events: Vec<EventSpec>,
    is_default: bool,
}

impl Stat {
    /// Counts the events with these names, or with none the usual ones.
    pub fn new(names: &[String]) -> Result<Self> {
        let (access, is_default) = (Access::probe(), names.is_empty());
        let mut events =
            if is_default { event::parse_all(&USUAL.map(String::from))? } else { event::parse_all(names)? };
        events.retain(|event| !is_default || open(event, access, 0).is_ok());
        Ok(Self { access, events, is_default })
    }

    /// Runs the command once. A run that fails is an error, since its figures would mislead.
    pub fn run(&self, command: &Command) -> Result<Vec<Measure>> {
        let mut child = Child::prepare(command)?;
        let counters = self
            .events
            .iter()
            .map(|event| open(event, self.access, child.pid()))
            .collect::<Result<Vec<_>>>()?;
        child.release()?;
        let exit = child.wait(None)?;
        rprof_model::interrupt::check()?;
        let usage = exit.filter(|exit| exit.status == 0).and_then(|exit| exit.usage).ok_or_else(|| {
            error!("'{}' failed with status {}", command.quoted(), exit.map_or(-1, |exit| exit.status))
        })?;
        let exact = |name: &str, unit, value: i64| Measure {
            name: name.into(),
            unit,
            value: Some(value as f64),
            counted_pct: 100.0,
        };
        let mut measures = vec![
            exact("wall", "ns", usage.wall),
            exact("cpu", "ns", usage.user + usage.system),
            exact("user", "ns", usage.user),
            exact("system", "ns", usage.system),
            exact("peak-memory", "bytes", usage.peak_bytes),
        ];
        let sees_kernel = self.access >= Access::Kernel;
        if self.is_default && !sees_kernel {
            measures.push(exact("context-switches", "count", usage.context_switches));
            measures.push(exact("page-faults", "count", usage.page_faults));
        }
        for (event, copies) in self.events.iter().zip(counters) {
            let readings: Vec<_> = copies.iter().filter_map(|copy| copy.read().ok()).collect();
            let counted: u64 = readings.iter().map(|reading| reading.value).sum();
            // The kernel takes the counters away from a setuid program, and then they see next to none of its time.
            let is_hidden =
                readings.iter().all(|reading| (reading.enabled as i64) < (usage.user + usage.system) / 10);
            let scale = multiplexing_scale(&[readings])
                .filter(|_| !is_hidden)
                .map(|scale| if event.can_be_multiplexed() { scale } else { 1.0 });
            let is_partial = !sees_kernel && !event.is_clock() && !event.name.contains(':');
            measures.push(Measure {
                name: format!("{}{}", event.name, if is_partial { ":u" } else { "" }),
                unit: event.unit(),
                value: scale.map(|scale| (counted as f64 * scale).round()),
                counted_pct: scale.map_or(0.0, |scale| 100.0 / scale),
            });
        }
        Ok(measures)
    }
}
