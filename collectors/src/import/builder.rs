//! What a file held, and the means to put that together.

use super::text::Decimal;
use crate::symbols::{jit::JIT, kernel::KERNEL};
use foldhash::HashMap;
use rprof_model::edges::{Edge, Function};
use rprof_model::gl::GlLog;
use rprof_model::instruments::Log;
use rprof_model::{
    Ending, Event, EventId, Frame, Info, Location, LocationId, Marker, Module, ModuleId, ModuleKind, Profile,
    Result, Sample, StackId, StackInterner, Symbols, Task, TaskId, Text, Texts, error,
};

/// The time of a sample that has none.
pub const NO_TIME: i64 = i64::MIN;
const MOST_EVENTS: usize = 1024;

/// What a file held.
#[derive(Default)]
pub struct Imported {
    /// What it says of itself.
    pub info: Info,
    /// What the samples refer to, and all diagnostics.
    pub profile: Profile,
    /// The names of that.
    pub symbols: Symbols,
    /// Its samples, or its stacks with their weights.
    pub samples: Vec<Sample>,
    /// The samples that each stands for, where the file says. If this is empty, each is one.
    pub counts: Vec<Option<i64>>,
    /// Its calls, if it has no stacks.
    pub edges: Vec<Edge>,
    /// Its GL calls and their frames.
    pub gl: Option<GlLog>,
    /// Its spans, counters and other frames.
    pub log: Log,
}

impl From<GlLog> for Imported {
    fn from(mut log: GlLog) -> Self {
        let profile = Profile { diagnostics: std::mem::take(&mut log.diagnostics), ..Profile::default() };
        Self { profile, gl: Some(log), ..Self::default() }
    }
}

impl Imported {
    /// Notes that the file ends early, if it does.
    pub(super) fn count_cut(&mut self, is_cut: bool) {
        let is_new = is_cut && self.profile.diagnostics.0.iter().all(|row| row.kind != "cut-short");
        self.profile.diagnostics.add(
            "cut-short",
            is_new.into(),
            "the file ends early, and only what it holds is shown",
        );
    }

    /// Checks that sums will fit, and fills in what follows from the rest.
    pub fn finished(mut self, format: &str) -> Result<Self> {
        let mut sums = vec![0u128; self.profile.events.len() + 1];
        let weights = self.samples.iter().map(|sample| (sample.event, sample.weight));
        for (event, weight) in
            weights.chain(self.edges.iter().map(|edge| (edge.event, edge.weight.unwrap_or(0) >> 8)))
        {
            sums[usize::from(event) + 1] += u128::from(weight.unsigned_abs());
        }
        sums[0] = self.counts.iter().flatten().map(|count| u128::from(count.unsigned_abs())).sum();
        if sums.iter().any(|&sum| sum >> 62 != 0) {
            return Err(error!("its weights add up to more than 2^62"));
        }
        let (log, calls) = (
            &self.log,
            self.gl.iter().flat_map(|gl| (0..gl.calls.len()).map(move |call| (&gl.call_times, call))),
        );
        let intervals =
            (self.samples.iter().map(|sample| (sample.time, 0)).filter(|(time, _)| *time != NO_TIME))
                .chain(log.spans.iter().map(|span| (span.time, span.duration)))
                .chain(log.frames.iter().map(|frame| (frame.time, frame.duration.unwrap_or(0))))
                .chain(log.readings.iter().map(|reading| (reading.time, 0)))
                .chain(calls.filter_map(|(times, call)| times.start.get(call).zip(times.duration.get(call))));
        let extent = intervals
            .map(|(time, duration)| (time, time.saturating_add(duration)))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        if let Some((start, end)) = extent {
            (self.info.start, self.info.duration) = (Some(start), end.saturating_sub(start));
        }
        (self.info.format, self.info.ended) = (Some(format.into()), Ending::Exit);
        Ok(self)
    }
}

/// Where a sample is, apart from its stack.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// What was counted.
    pub event: EventId,
    /// Its thread.
    pub task: TaskId,
    /// Or [`NO_TIME`].
    pub time: i64,
    /// The CPU that it ran on.
    pub cpu: Option<u32>,
}

/// A module, the addresses of a shared symbol and file, and a line.
type LineKey = (Option<ModuleId>, usize, Option<usize>, Option<u32>);

/// Puts a profile together from names.
#[derive(Default)]
pub struct Builder {
    /// What there is so far.
    pub out: Imported,
    interner: StackInterner,
    texts: Texts,
    modules: HashMap<Text, ModuleId>,
    tasks: HashMap<Task, TaskId>,
    functions: HashMap<LineKey, LocationId>,
}

impl Builder {
    /// One copy of a text for all who use it.
    pub fn text(&mut self, text: &str) -> Text {
        self.texts.share(text)
    }

    /// The event of this name, which is added if it is new and there is room.
    pub fn event(&mut self, name: &str, unit: &str) -> Result<EventId> {
        let events = &mut self.out.profile.events;
        if events.len() == MOST_EVENTS && events.iter().all(|event| event.name != name) {
            return Err(error!("it has over {MOST_EVENTS} events"));
        }
        Ok(event_id(events, name, unit))
    }

    /// The same for a thread.
    pub fn task(&mut self, task: Task) -> TaskId {
        crate::intern(&mut self.tasks, &mut self.out.profile.tasks, task)
    }

    /// For samples of an event that have no thread and no time.
    pub fn stamp(&mut self, event: EventId) -> Stamp {
        Stamp { event, task: self.task(Task::default()), time: NO_TIME, cpu: None }
    }

    /// The module of a path, or of what perf and others write in place of one.
    pub fn module(&mut self, path: &str) -> ModuleId {
        if let Some(&known) = self.modules.get(path) {
            return known;
        }
        let name = path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path);
        let module = match name {
            _ if path.starts_with("[kernel") || name.starts_with("vmlinux") => {
                Module::named(KERNEL, ModuleKind::Kernel)
            }
            _ if name == JIT || name.starts_with("perf-") && name.ends_with(".map") => {
                Module::named(JIT, ModuleKind::Jit)
            }
            "[vdso]" => Module::named(name, ModuleKind::Vdso),
            _ => {
                Module { path: (name != path).then(|| path.into()), ..Module::named(name, ModuleKind::File) }
            }
        };
        self.out.profile.modules.push(module);
        *self.modules.entry(path.into()).or_insert(self.out.profile.modules.len() as ModuleId - 1)
    }

    /// A new location. Its address is 0 if that is not known.
    pub fn location(
        &mut self,
        module: Option<ModuleId>,
        address: u64,
        frames: impl IntoIterator<Item = Frame>,
    ) -> LocationId {
        self.out.symbols.push(frames);
        self.out.profile.locations.push(
            module.map_or(Location::Marker(Marker::Unknown), |module| Location::Code { module, address }),
        );
        self.out.profile.locations.len() as LocationId - 1
    }

    /// The location of a line of a function.
    pub fn function(
        &mut self,
        symbol: &str,
        module: Option<&str>,
        file: Option<&str>,
        line: Option<u32>,
    ) -> LocationId {
        let (symbol, module, file) =
            (self.text(symbol), module.map(|path| self.module(path)), file.map(|file| self.text(file)));
        let key = (module, symbol.as_ptr() as usize, file.as_ref().map(|file| file.as_ptr() as usize), line);
        self.functions.get(&key).copied().unwrap_or_else(|| {
            let location = self.location(module, 0, [Frame { symbol, file, line, inlined: false }]);
            *self.functions.entry(key).or_insert(location)
        })
    }

    /// A function as `edges` names it.
    pub fn end_of_edge(&mut self, symbol: &str, module: Option<&str>) -> Function {
        let module =
            module.map(|path| self.module(path)).map(|id| self.out.profile.modules[id as usize].name.clone());
        (self.text(symbol), module.map(|name| self.text(&name)))
    }

    /// The stack that continues `parent` with `location`.
    #[inline]
    pub fn child(&mut self, parent: Option<StackId>, location: LocationId) -> StackId {
        self.interner.child(&mut self.out.profile.stacks, parent, location)
    }

    /// The stack with these frames, innermost first.
    #[inline]
    pub fn stack(&mut self, frames: &[LocationId]) -> StackId {
        if frames.is_empty() {
            let unknown = self.function(Marker::Unknown.name(), None, None, None);
            return self.child(None, unknown);
        }
        self.interner.intern(&mut self.out.profile.stacks, frames)
    }

    /// A weight as it is stored. Those so far are shifted if this has more decimals.
    #[inline]
    pub fn stored(&mut self, weight: Decimal) -> Result<i64> {
        let too_large = || error!("a weight is too large for the decimals that the file has");
        if let more @ 1.. = weight.decimals.saturating_sub(self.out.info.decimals) {
            let edges = self.out.edges.iter_mut().filter_map(|edge| edge.weight.as_mut());
            for weight in self.out.samples.iter_mut().map(|sample| &mut sample.weight).chain(edges) {
                *weight = weight.checked_mul(10i64.pow(more.into())).ok_or_else(too_large)?;
            }
            self.out.info.decimals = weight.decimals;
        }
        weight.whole(self.out.info.decimals.into()).ok_or_else(too_large)
    }

    /// Adds a row, which stands for `count` samples.
    #[inline]
    pub fn sample(
        &mut self,
        Stamp { event, task, time, cpu }: Stamp,
        stack: StackId,
        weight: Decimal,
        count: Option<i64>,
    ) -> Result<()> {
        let weight = self.stored(weight)?;
        if count != Some(1) || !self.out.counts.is_empty() {
            self.out.counts.resize(self.out.samples.len(), Some(1));
            self.out.counts.push(count);
        }
        self.out.samples.push(Sample { time, task, cpu, event, weight, stack, wait: None });
        Ok(())
    }

    /// Passes on the outcome of a line, unless it is the last and was cut off.
    pub fn unless_cut(&mut self, outcome: Result<()>, is_whole: bool) -> Result<()> {
        self.out.count_cut(outcome.is_err() && !is_whole);
        if is_whole { outcome } else { Ok(()) }
    }
}

/// The id of the event of this name, which is added if it is new.
pub(super) fn event_id(events: &mut Vec<Event>, name: &str, unit: &str) -> EventId {
    events.iter().position(|event| event.name == name).unwrap_or_else(|| {
        events.push(Event { name: name.into(), unit: unit.into(), scale: 1.0 });
        events.len() - 1
    }) as EventId
}

/// Our name for a unit, and the power of ten that turns its values into ours. `count/100` is in hundredths.
pub fn split_unit(unit: &str) -> (&str, i32) {
    let shift = |(unit, zeroes): (_, &str)| {
        (zeroes.len() <= 9 && zeroes.bytes().all(|digit| digit == b'0'))
            .then_some((unit, -(zeroes.len() as i32)))
    };
    match unit.split_once("/1").and_then(shift).unwrap_or((unit, 0)) {
        ("nanoseconds" | "nanosecond" | "ns", power) => ("ns", power),
        ("microseconds" | "microsecond" | "us", _) => ("ns", 3),
        ("milliseconds" | "millisecond" | "ms", _) => ("ns", 6),
        ("seconds" | "second" | "s", _) => ("ns", 9),
        ("" | "none" | "samples", power) => ("count", power),
        other => other,
    }
}
