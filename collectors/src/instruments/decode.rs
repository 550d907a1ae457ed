//! Turns the probes' records into the model's rows.

use super::cells::Cells;
use super::measurements::Measurements;
use crate::intern;
use foldhash::HashMap;
use rprof_model::instruments::{Counter, FrameId, LiveCall, Log, Mark, Reading, RenderedFrame, Span, Timer};
use rprof_probe_shared::arena::Meaning;
use rprof_probe_shared::gl::{Description, GlSource, Joining};
use rprof_probe_shared::records::{GlInterval, Record, Stretch};
use std::collections::BTreeMap;

/// A process and a thread.
type Writer = (i32, i32);

pub struct Decoder {
    /// What has not been written yet.
    pub log: Log,
    pub measurements: Measurements,
    /// Whether collection is being switched off.
    pub is_ending: bool,
    timers: HashMap<Timer, u32>,
    counters: HashMap<Counter, u32>,
    functions: HashMap<String, u32>,
    counter_names: Vec<Counter>,
    instrument_ids: HashMap<&'static str, u32>,
    /// Intervals that lack the driver's results, by their start, process, context and number.
    pending: BTreeMap<(i64, i32, u32, u64), (i32, GlInterval)>,
}

fn frame_of(stretch: Stretch) -> Option<FrameId> {
    Some((stretch.frame?.into(), (stretch.surface != 0).then(|| format!("{:#x}", stretch.surface))))
}

fn context_name(number: u32) -> String {
    format!("gl{number}")
}

impl Decoder {
    pub fn new(buffer: usize) -> Self {
        let (log, timers, counters, functions, counter_names, instrument_ids, pending) = Default::default();
        Self {
            log,
            measurements: Measurements::new(buffer),
            is_ending: false,
            timers,
            counters,
            functions,
            counter_names,
            instrument_ids,
            pending,
        }
    }

    pub fn timer(&mut self, timer: Timer) -> u32 {
        intern(&mut self.timers, &mut self.log.timers, timer)
    }

    pub fn counter(&mut self, counter: Counter) -> u32 {
        let id = intern(&mut self.counters, &mut self.log.counters, counter.clone());
        self.counter_names.resize(self.counters.len(), counter);
        id
    }

    pub fn function(&mut self, name: &str) -> u32 {
        intern(&mut self.functions, &mut self.log.functions, name.into())
    }

    fn instrument(&mut self, known: &'static Description) -> u32 {
        self.instrument_ids.get(known.name).copied().unwrap_or_else(|| {
            let id = self.counter(Counter {
                name: known.name.into(),
                unit: Some(known.unit.into()),
                is_level: known.joining != Joining::Sum,
            });
            *self.instrument_ids.entry(known.name).or_insert(id)
        })
    }

    /// Adds a reading of the program's own counters.
    pub fn add_reading(&mut self, reading: Reading) {
        for &(counter, value) in &reading.values {
            self.measurements.add_count(
                reading.time + reading.duration.unwrap_or(0),
                &self.counter_names[counter as usize],
                value,
            );
        }
        self.log.readings.push(reading);
    }

    #[inline]
    pub fn take(&mut self, record: Record, (pid, tid): Writer, cells: &mut Cells) {
        let (process, thread) = (Some(pid.into()), Some(tid.into()));
        match record {
            Record::Span { timer, run } => {
                self.log.spans.extend(cells.name(Meaning::Timer, timer).map(|timer| Span {
                    timer,
                    pid: process,
                    tid: thread,
                    time: run.start,
                    duration: run.duration,
                    suspended: run.suspended,
                    own: run.own,
                    depth: run.depth.into(),
                    is_recursive: run.is_recursive,
                    is_async: false,
                }))
            }
            Record::Call { function, start: time, duration } => {
                self.log.calls.extend(cells.name(Meaning::Function, function).map(|function| LiveCall {
                    function,
                    pid,
                    tid,
                    time,
                    duration,
                }));
            }
            Record::Frame(stretch) => {
                let Some(id) = frame_of(stretch) else { return };
                let source = if id.1.is_some() { "swap" } else { "RPROF_FRAME" };
                self.measurements.add_frame(stretch.end, id.1.is_some());
                let (time, duration) = (stretch.start, Some(stretch.end - stretch.start));
                self.log.frames.push(RenderedFrame {
                    id,
                    source: source.into(),
                    pid: process,
                    tid: thread,
                    time,
                    duration,
                });
            }
            Record::Count { counter, stretch, amount, total } => {
                cells.take_count(self, counter, stretch, frame_of(stretch), amount, total)
            }
            Record::Marker { context, time, marker } => {
                self.log.marks.push(Mark {
                    time,
                    owner: Some((pid.into(), context_name(context))),
                    text: marker.to_string(),
                });
            }
            Record::Gl { context, interval } => {
                let key = (interval.stretch.start, pid, context, interval.sequence);
                if interval.is_pending {
                    self.pending.insert(key, (tid, interval));
                } else {
                    let tid = self.pending.remove(&key).map_or(tid, |(tid, _)| tid);
                    self.add_interval(&interval, (pid, tid), context);
                }
            }
        }
    }

    fn add_interval(&mut self, interval: &GlInterval, (pid, tid): Writer, context: u32) {
        let GlInterval { stretch, wanted, is_pending, values, .. } = interval;
        let is_missing = |source: &GlSource| {
            wanted.iter().any(|known| {
                known.source == *source && known.joining == Joining::Sum && values[known.id].is_nan()
            })
        };
        let missing =
            [GlSource::Statistics, GlSource::Occlusion, GlSource::Timestamps].into_iter().filter(is_missing);
        for source in missing.take(if *is_pending { 1 } else { usize::MAX }) {
            let message = match source.name() {
                Some(name) if !is_pending => format!(
                    "intervals have nulls in place of {name}: the context lacks that, or the program's own queries were in the way"
                ),
                _ => "intervals ended too late for the driver's counts, which are null there".into(),
            };
            self.log.diagnostics.add("gl-unmeasured", 1, message);
        }
        self.measurements.add_interval(interval);
        let values = wanted.iter().map(|known| (self.instrument(known), values[known.id])).collect();
        self.log.readings.push(Reading {
            context: Some(context_name(context)),
            pid: Some(pid.into()),
            tid: Some(tid.into()),
            time: stretch.start,
            duration: Some(stretch.end - stretch.start),
            frame: frame_of(*stretch),
            values,
        });
    }

    /// Every interval that ended before this time has its results.
    pub fn complete_until(&self) -> i64 {
        self.pending.values().map(|(_, interval)| interval.stretch.end).min().unwrap_or(i64::MAX)
    }

    /// Writes the intervals whose results will not come.
    pub fn give_up_pending(&mut self) {
        for ((_, pid, context, _), (tid, interval)) in std::mem::take(&mut self.pending) {
            self.add_interval(&interval, (pid, tid), context);
        }
    }
}
