//! The figures of a recording so far, from its journals as they grow.

use super::timers::{TimerTree, dangling};
use foldhash::HashMap;
use rprof_collectors::symbols::{Backing, Search, name_recording};
use rprof_model::chunks::Chunks;
use rprof_model::instruments::{Counter, Log};
use rprof_model::journal::{self, Chunk};
use rprof_model::{Diagnostics, Info, Location, LocationId, OFF_CPU, Profile, Result, Text};
use rprof_probe_shared::report::TimerRow;
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

const FRAMES_KEPT: usize = 1024;
/// Naming reads debug info again each time, so it is given no more than one part in this many.
const NAMING_SHARE: u32 = 10;

/// Whether frames are swaps, their process and their surface.
type FrameSource = (bool, Option<i64>, Option<String>);

/// A function and its weight.
#[derive(Clone)]
pub struct HotFunction {
    /// Its name.
    pub symbol: Text,
    /// Its module's.
    pub module: Text,
    /// Its own share, from 0 to 100.
    pub self_pct: f64,
    /// With what it calls.
    pub total_pct: f64,
}

/// A counter so far.
#[derive(Clone)]
pub struct LiveCounter {
    /// Which one.
    pub counter: Counter,
    /// The sum of an amount.
    pub total: f64,
    /// Its last reading.
    pub last: f64,
}

/// What has happened since the last reset.
#[derive(Default)]
pub struct Figures {
    /// The samples.
    pub samples: u64,
    /// In no order.
    pub functions: Vec<HotFunction>,
    /// Each under its parent.
    pub timers: Vec<TimerRow>,
    /// Those that were measured.
    pub counters: Vec<LiveCounter>,
    /// The frames of the surface that is shown.
    pub frames: u64,
    /// The durations of its last ones, oldest first.
    pub frame_times: Vec<u64>,
    /// What has been lost since the start.
    pub diagnostics: Diagnostics,
}

/// Follows a recording.
#[derive(Default)]
pub struct Live {
    folder: PathBuf,
    positions: [u64; 2],
    info: Info,
    profile: Profile,
    /// By stack.
    weights: Vec<i64>,
    samples: u64,
    /// For each location that has been named, an index into `functions`.
    function_at: Vec<usize>,
    functions: Vec<(Text, Text)>,
    function_ids: HashMap<(Text, Text), usize>,
    name_again_at: Option<Instant>,
    tree: TimerTree,
    counters: Vec<LiveCounter>,
    /// A count, the last durations, and the last time.
    frames: BTreeMap<FrameSource, (u64, VecDeque<u64>, i64)>,
    diagnostics: Diagnostics,
}

impl Live {
    /// For the recording that is being made into `folder`.
    pub fn of(folder: &Path) -> Self {
        Self { folder: folder.into(), ..Self::default() }
    }

    /// Starts the figures again. The recording loses nothing.
    pub fn reset(&mut self) {
        self.weights.fill(0);
        self.samples = 0;
        self.tree.reset();
        self.counters.iter_mut().for_each(|counter| counter.total = 0.0);
        self.frames.clear();
    }

    fn add_chunk(&mut self, mut chunk: Chunk) -> Result<()> {
        let samples = std::mem::take(&mut chunk.samples);
        self.info = journal::apply(chunk, &mut self.profile).ok_or_else(dangling)?;
        self.weights.resize(self.profile.stacks.len(), 0);
        // The first event is the one that was asked for first.
        for sample in
            samples.iter().filter(|sample| sample.event == 0 && self.profile.events[0].name != OFF_CPU)
        {
            *self.weights.get_mut(sample.stack as usize).ok_or_else(dangling)? += sample.weight;
            self.samples += 1;
        }
        Ok(())
    }

    fn add_log(&mut self, log: Log) -> Result<()> {
        self.tree.add(&log)?;
        self.diagnostics.merge(&log.diagnostics);
        self.counters.extend(log.counters.into_iter().map(|counter| LiveCounter {
            counter,
            total: 0.0,
            last: f64::NAN,
        }));
        for reading in &log.readings {
            // What a GL context did between two swaps is not the last frame's figure.
            let is_whole = reading.frame.is_some() || reading.tid.is_none();
            for &(id, value) in reading.values.iter().filter(|(_, value)| !value.is_nan()) {
                let counter = self.counters.get_mut(id as usize).ok_or_else(dangling)?;
                counter.total += value;
                counter.last = if is_whole || counter.last.is_nan() { value } else { counter.last };
            }
        }
        for frame in log.frames {
            let (count, times, last) =
                self.frames.entry((frame.id.1.is_some(), frame.pid, frame.id.1)).or_default();
            (*count, *last) = (*count + 1, frame.time);
            times.extend(frame.duration.filter(|_| frame.id.0 > 0).map(|duration| duration as u64));
            times.drain(..times.len().saturating_sub(FRAMES_KEPT));
        }
        Ok(())
    }

    fn name_new_locations(&mut self) {
        let (started, locations) =
            (Instant::now(), self.profile.locations[self.function_at.len()..].to_vec());
        let count = locations.len() as LocationId;
        let mut new = Profile { modules: self.profile.modules.clone(), locations, ..Profile::default() };
        let backings: Vec<_> = new.modules.iter().map(|module| Backing::reopen(module, &self.info)).collect();
        let symbols = name_recording(&mut new, &backings, &self.info, &Search::default()).symbols;
        for location in 0..count {
            let module = match new.locations[location as usize] {
                Location::Code { module, .. } => &*new.modules[module as usize].name,
                Location::Marker(_) => "",
            };
            let add = |function: &(Text, Text)| {
                self.functions.push(function.clone());
                self.functions.len() - 1
            };
            self.function_at.push(
                *self
                    .function_ids
                    .entry((symbols.of(location)[0].symbol.clone(), module.into()))
                    .or_insert_with_key(add),
            );
        }
        self.name_again_at = Some(started + started.elapsed() * NAMING_SHARE);
    }

    fn hot_functions(&self) -> Vec<HotFunction> {
        // Each function's self and total, and the last stack that it was counted in. The last row is for code not yet named.
        let mut costs = vec![(0, 0, usize::MAX); self.functions.len() + 1];
        for (stack, &weight) in self.weights.iter().enumerate().filter(|(_, weight)| **weight > 0) {
            for (depth, location) in self.profile.stacks.frames(stack as u32).enumerate() {
                let cost = &mut costs
                    [self.function_at.get(location as usize).copied().unwrap_or(self.functions.len())];
                *cost = (
                    cost.0 + if depth == 0 { weight } else { 0 },
                    cost.1 + if cost.2 == stack { 0 } else { weight },
                    stack,
                );
            }
        }
        let whole = self.weights.iter().sum();
        let names = self.functions.iter().cloned().chain([("[not named yet]".into(), "".into())]);
        let share = |weight| crate::analysis::percent(weight, whole);
        let row = |((symbol, module), (own, total, _))| HotFunction {
            symbol,
            module,
            self_pct: share(own),
            total_pct: share(total),
        };
        names.zip(costs).filter(|(_, cost)| cost.1 > 0).map(row).collect()
    }

    /// Reads what is new, and gives the figures.
    pub fn refresh(&mut self) -> Result<Figures> {
        let [mut samples, mut instruments] = self.positions;
        Chunks::open(&self.folder)?.read_from(&mut samples, |chunk| self.add_chunk(chunk))?;
        if let Ok(logs) = Chunks::open(&self.folder) {
            logs.read_from(&mut instruments, |log| self.add_log(log))?;
        }
        self.positions = [samples, instruments];
        if self.function_at.len() < self.profile.locations.len()
            && self.name_again_at.is_none_or(|at| at <= Instant::now())
        {
            self.name_new_locations();
        }
        // The program's own frames come first, and a window that has gone quiet gives way.
        let newest = self.frames.values().map(|frames| frames.2).max().unwrap_or(0);
        let frames = self.frames.values().find(|frames| newest - frames.2 < 2_000_000_000);
        let mut diagnostics = self.profile.diagnostics.clone();
        diagnostics.merge(&self.diagnostics);
        Ok(Figures {
            samples: self.samples,
            functions: self.hot_functions(),
            timers: self.tree.rows(),
            counters: self.counters.iter().filter(|counter| !counter.last.is_nan()).cloned().collect(),
            frames: frames.map_or(0, |frames| frames.0),
            frame_times: frames.map(|frames| frames.1.clone().into()).unwrap_or_default(),
            diagnostics,
        })
    }
}
