//! Events by perf's names.

use super::tracefs::Tracefs;
use crate::procfs;
use perf_event_open_sys::bindings::{
    self as sys, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
    PERF_TYPE_TRACEPOINT, perf_event_attr,
};
use rprof_model::{Error, Result, error};
use std::path::{Path, PathBuf};

pub const CPU_CLOCK: &str = "cpu-clock";
const PMUS: &str = "/sys/bus/event_source/devices";

/// Each event's names, in the order of the kernel's numbers.
const HARDWARE: &[&[&str]] = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];
const SOFTWARE: &[&[&str]] = &[
    &[CPU_CLOCK],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// For each operation, its accesses and its misses.
const CACHE_RESULTS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// An event as the kernel numbers it.
#[derive(Clone, Debug, PartialEq)]
pub struct EventSpec {
    pub name: String,
    kind: u32,
    config: [u64; 3],
    in_user: bool,
    in_kernel: bool,
    precision: u64,
}

/// The events that have a fixed name, with whether that name is the usual one.
fn fixed() -> impl Iterator<Item = (EventSpec, bool)> {
    let listed = [(PERF_TYPE_SOFTWARE, SOFTWARE), (PERF_TYPE_HARDWARE, HARDWARE)].into_iter().flat_map(
        |(kind, events)| {
            events.iter().zip(0..).flat_map(move |(names, config)| {
                names
                    .iter()
                    .enumerate()
                    .map(move |(index, name)| (EventSpec::new(name, kind, config), index == 0))
            })
        },
    );
    let caches = CACHES.iter().zip(0..).flat_map(|(cache, id): (_, u64)| {
        (0..6).map(move |index: u64| {
            let (operation, result) = (index / 2, index % 2);
            let name = format!("{cache}-{}", CACHE_RESULTS[operation as usize][result as usize]);
            (EventSpec::new(&name, PERF_TYPE_HW_CACHE, id | operation << 8 | result << 16), true)
        })
    });
    listed.chain(caches)
}

/// The usual name for the kernel's numbers.
pub fn name_of(kind: u32, config: u64) -> String {
    // The upper half names the kind of core on a hybrid CPU.
    let known = fixed().find(|(known, _)| known.kind == kind && known.config[0] == config & 0xffff_ffff);
    known.map_or_else(|| format!("event {kind}:{config:#x}"), |(known, _)| known.name)
}

/// Every event that this machine might have, by its usual name.
pub fn candidates() -> Vec<EventSpec> {
    let mut events: Vec<_> = fixed().filter_map(|(event, is_usual)| is_usual.then_some(event)).collect();
    for pmu in names_in(Path::new(PMUS)) {
        let named = names_in(&Path::new(PMUS).join(&pmu).join("events"))
            .into_iter()
            .filter(|name| !name.contains('.'));
        events.extend(named.filter_map(|name| EventSpec::parse(&format!("{pmu}/{name}/")).ok()));
    }
    events
}

pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The number and the CPUs of each PMU that serves only some.
fn core_pmus() -> Vec<(u64, Vec<u32>)> {
    let describe =
        |pmu: PathBuf| Some((procfs::value(pmu.join("type"))?, procfs::cpu_list(pmu.join("cpus"))?));
    names_in(Path::new(PMUS)).into_iter().filter_map(|name| describe(Path::new(PMUS).join(name))).collect()
}

/// Parses names, each of which may be a list with commas, leaving out repeats.
pub fn parse_all(lists: &[String]) -> Result<Vec<EventSpec>> {
    let mut events: Vec<EventSpec> = Vec::new();
    for list in lists {
        let mut is_in_terms = false;
        let separates = |c| {
            is_in_terms ^= c == '/';
            c == ',' && !is_in_terms
        };
        for name in list.split(separates).map(str::trim) {
            if events.iter().all(|event| event.name != name) {
                events.push(EventSpec::parse(name)?);
            }
        }
    }
    Ok(events)
}

fn is_modifiers(text: &str) -> bool {
    text.chars().all(|c| "ukp".contains(c))
}

impl EventSpec {
    fn new(name: &str, kind: u32, config: u64) -> Self {
        Self { name: name.into(), kind, config: [config, 0, 0], in_user: true, in_kernel: true, precision: 0 }
    }

    pub fn software(name: &str, config: u32) -> Self {
        Self::new(name, PERF_TYPE_SOFTWARE, config.into())
    }

    /// The event that counts nothing, and only carries records.
    pub fn dummy() -> Self {
        Self { in_kernel: false, ..Self::software("dummy", sys::PERF_COUNT_SW_DUMMY) }
    }

    pub fn parse(name: &str) -> Result<Self> {
        let (base, modifiers) = match (name.rsplit_once('/'), name.rsplit_once(':')) {
            (Some((base, modifiers)), _) => (base, modifiers.trim_start_matches(':')),
            (_, Some((base, modifiers))) if is_modifiers(modifiers) => (base, modifiers),
            _ => (name, ""),
        };
        let raw = base.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let event = match (base.split_once('/'), base.split_once(':'), raw) {
            _ if !is_modifiers(modifiers) => {
                return Err(error!("unknown modifier '{modifiers}' in event '{name}'"));
            }
            (Some((pmu, terms)), ..) => {
                Self::of_pmu(Path::new(PMUS), pmu, terms).map_err(|e| e.within(format!("event '{name}'")))?
            }
            (_, Some((system, event)), _) => {
                Self::new(name, PERF_TYPE_TRACEPOINT, Tracefs::open()?.id(system, event)?)
            }
            (.., Some(config)) => Self::new(name, PERF_TYPE_RAW, config),
            _ => fixed()
                .map(|(event, _)| event)
                .find(|event| event.name.eq_ignore_ascii_case(base))
                .ok_or_else(|| {
                    let error = Error::unknown("event", base, fixed().map(|(event, _)| event.name));
                    let guess = error.help.clone().map(|guess| guess + " ").unwrap_or_default();
                    error.help(format!("{guess}`rprof-shell events` lists those of this machine"))
                })?,
        };
        let counts_in = |side| modifiers.contains(side) || !modifiers.contains(['u', 'k']);
        let precision = modifiers.matches('p').count().min(3) as u64;
        Ok(Self { name: name.into(), in_user: counts_in('u'), in_kernel: counts_in('k'), precision, ..event })
    }

    /// An event of the form `pmu/term=value,name/`, as sysfs describes that PMU.
    fn of_pmu(pmus: &Path, pmu: &str, terms: &str) -> Result<Self> {
        let folder = pmus.join(pmu);
        let kind =
            procfs::value(folder.join("type")).ok_or_else(|| Error::unknown("PMU", pmu, names_in(pmus)))?;
        let expand =
            |term: &str| procfs::value(folder.join("events").join(term)).unwrap_or_else(|| term.to_string());
        let mut event = Self::new("", kind, 0);
        for term in terms
            .split(',')
            .map(expand)
            .collect::<Vec<_>>()
            .join(",")
            .split(',')
            .filter(|term| !term.is_empty())
        {
            let (key, value) = term.split_once('=').unwrap_or((term, "1"));
            let number =
                value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16));
            let value = number.map_err(|_| error!("'{value}' is not a number"))?;
            let format =
                procfs::value(folder.join("format").join(key)).unwrap_or_else(|| format!("{key}:0-63"));
            let place = format.split_once(':').and_then(|(word, bits)| {
                Some((
                    ["config", "config1", "config2"].iter().position(|known| *known == word)?,
                    procfs::ranges(bits)?,
                ))
            });
            let known = || ["format", "events"].into_iter().flat_map(|part| names_in(&folder.join(part)));
            let (word, bits) = place.ok_or_else(|| Error::unknown("term", key, known()))?;
            if value.checked_shr(bits.len() as u32).is_some_and(|excess| excess != 0) {
                return Err(error!("{value:#x} does not fit the {} bits of '{key}'", bits.len()));
            }
            for (index, bit) in bits.into_iter().enumerate() {
                event.config[word] |= (value >> index & 1) << bit;
            }
        }
        Ok(event)
    }

    pub fn category(&self) -> &'static str {
        match self.kind {
            PERF_TYPE_SOFTWARE => "software",
            PERF_TYPE_HARDWARE | PERF_TYPE_RAW => "hardware",
            PERF_TYPE_HW_CACHE => "cache",
            PERF_TYPE_TRACEPOINT => "tracepoint",
            _ => "pmu",
        }
    }

    pub fn is_clock(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE && self.config[0] <= sys::PERF_COUNT_SW_TASK_CLOCK.into()
    }

    pub fn is_tracepoint(&self) -> bool {
        self.kind == PERF_TYPE_TRACEPOINT
    }

    /// Whether it competes with other events for a counter.
    pub fn can_be_multiplexed(&self) -> bool {
        self.kind != PERF_TYPE_SOFTWARE && !self.is_tracepoint()
    }

    /// Whether it would always count zero for a user who may not see the kernel.
    pub fn needs_kernel(&self) -> bool {
        let in_scheduler =
            [sys::PERF_COUNT_SW_CONTEXT_SWITCHES, sys::PERF_COUNT_SW_CPU_MIGRATIONS].map(u64::from);
        !self.in_user
            || self.is_tracepoint()
            || self.kind == PERF_TYPE_SOFTWARE && in_scheduler.contains(&self.config[0])
    }

    pub fn unit(&self) -> &'static str {
        if self.is_clock() { "ns" } else { "count" }
    }

    /// The core PMUs of a hybrid CPU, where a generic event has to name one. Otherwise none.
    pub fn hybrid_pmus(&self) -> Vec<(u64, Vec<u32>)> {
        let is_generic = [PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE].contains(&self.kind);
        let cores = if is_generic { core_pmus() } else { Vec::new() };
        if cores.len() > 1 { cores } else { Vec::new() }
    }

    /// The only CPUs that have it, if it is of one kind of core.
    pub fn only_cpus(&self) -> Option<Vec<u32>> {
        let cores = if self.can_be_multiplexed() { core_pmus() } else { Vec::new() };
        cores.into_iter().find(|(pmu, _)| *pmu == u64::from(self.kind)).map(|(_, cpus)| cpus)
    }

    /// The start of a request for it: disabled, and on `CLOCK_MONOTONIC`.
    pub fn attributes(&self, may_see_kernel: bool) -> perf_event_attr {
        let mut attr = perf_event_attr {
            size: size_of::<perf_event_attr>() as u32,
            type_: self.kind,
            config: self.config[0],
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        (attr.config1, attr.config2) = (self.config[1], self.config[2]);
        attr.set_disabled(1);
        attr.set_use_clockid(1);
        attr.set_exclude_user((!self.in_user).into());
        attr.set_exclude_kernel((!self.in_kernel || !may_see_kernel).into());
        attr.set_precise_ip(self.precision);
        attr
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_numbers_of_the_manual() {
        let events =
            parse_all(&["cycles:upp,LLC-store-misses".into(), "r1a8:k".into(), "cs".into()]).unwrap();
        let numbers: Vec<_> =
            events.iter().map(|e| (e.kind, e.config[0], e.in_user, e.in_kernel, e.precision)).collect();
        let expected = [
            (0, 0, true, false, 2),
            (3, 0x10102, true, true, 0),
            (4, 0x1a8, false, true, 0),
            (1, 3, true, true, 0),
        ];
        assert_eq!(numbers, expected);
    }

    #[test]
    fn pmu_terms_are_spread_over_the_bits_that_sysfs_gives() {
        let pmus = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("cpu/type", "4"),
            ("cpu/format/event", "config:0-7,32-35"),
            ("cpu/format/umask", "config:8-15"),
            ("cpu/format/edge", "config1:3"),
            ("cpu/events/stalls", "event=0x1c2,umask=3"),
        ] {
            let path = pmus.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let parse = |terms| EventSpec::of_pmu(pmus.path(), "cpu", terms);
        assert_eq!(parse("stalls,edge").unwrap().config, [0x1_0000_03c2, 8, 0]);
        assert!(parse("umask=0x100").unwrap_err().message.contains("does not fit"));
        assert_eq!(parse("umsk=1").unwrap_err().help.unwrap(), "did you mean 'umask'?");
    }
}
