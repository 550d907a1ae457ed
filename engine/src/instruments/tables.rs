//! The instruments' logs as the `spans`, `timers`, `counters`, `frames` and `gl_calls` tables.

use super::timers::{TimerTree, dangling};
use crate::gl::tables::Tables;
use crate::query::columns;
use crate::query::run::Checked;
use crate::session::with_all_columns;
use foldhash::HashMap;
use polars::prelude::*;
use rprof_model::instruments::{Counter, LiveCall, Log, Reading, RenderedFrame, Span};
use rprof_model::schema::{self, Table};
use rprof_model::{Diagnostics, Result};

/// The rows that are converted at a time.
const BATCH: usize = 1 << 16;

/// Passes each log to a function, in order. It is called twice.
pub type Logs<'a> = &'a dyn Fn(&mut dyn FnMut(&Log) -> Result<()>) -> Result<()>;
/// Takes the next rows of a table.
pub type Sink<'a> = &'a mut dyn FnMut(&'static Table, DataFrame) -> Result<()>;

/// What a frame gains from its calls and readings.
#[derive(Clone, Copy, Default)]
struct Work {
    calls: Option<(i64, i64)>,
    gpu_time: Option<f64>,
}

/// A process, a thread or all of them, and whether the frames are swaps.
type FrameOwner = (Option<i64>, Option<i64>, bool);

/// A time and a marker.
type Mark = (i64, String);

/// What the first pass finds.
#[derive(Default)]
struct Index {
    tree: TimerTree,
    counters: Vec<Counter>,
    functions: Vec<String>,
    frames: Vec<RenderedFrame>,
    /// The ends and indexes of frames, sorted.
    ends: HashMap<FrameOwner, Vec<(i64, usize)>>,
    /// Sorted, by owner.
    marks: HashMap<Option<(i64, String)>, Vec<Mark>>,
    diagnostics: Diagnostics,
}

fn first_from<T>(sorted: &[(i64, T)], time: i64) -> Option<&T> {
    sorted.get(sorted.partition_point(|(at, _)| *at < time)).map(|(_, value)| value)
}

impl Index {
    fn of(logs: Logs<'_>, frames: Option<&[RenderedFrame]>) -> Result<Self> {
        let mut index = Self { frames: frames.unwrap_or_default().into(), ..Self::default() };
        logs(&mut |log| {
            index.counters.extend_from_slice(&log.counters);
            index.functions.extend_from_slice(&log.functions);
            index.frames.extend(log.frames.iter().filter(|_| frames.is_none()).cloned());
            log.marks.iter().for_each(|mark| {
                index.marks.entry(mark.owner.clone()).or_default().push((mark.time, mark.text.clone()))
            });
            index.diagnostics.merge(&log.diagnostics);
            index.tree.add(log)
        })?;
        index.frames.sort_by_key(|frame| frame.time);
        for (position, frame) in index.frames.iter().enumerate() {
            let end = frame.time.saturating_add(frame.duration.unwrap_or(0));
            for tid in [None].into_iter().chain(frame.tid.map(Some)) {
                index.ends.entry((frame.pid, tid, frame.source == "swap")).or_default().push((end, position));
            }
        }
        index.ends.values_mut().for_each(|ends| ends.sort_unstable());
        index.marks.values_mut().for_each(|marks| marks.sort_by_key(|(time, _)| *time));
        Ok(index)
    }

    /// The frame that something ended in. For GL work that is a swap, of its own thread if that swaps.
    fn frame_at(&self, pid: Option<i64>, gl_thread: Option<i64>, end: i64) -> Option<usize> {
        let keys = [
            (pid, gl_thread, gl_thread.is_some()),
            (pid, None, true),
            (pid, None, false),
            (None, None, true),
        ];
        let frame = *first_from(keys.iter().find_map(|key| self.ends.get(key))?, end)?;
        (self.frames[frame].time <= end).then_some(frame)
    }

    fn spans(&self, spans: &[Span]) -> Result<DataFrame> {
        let timer = |span: &Span| &self.tree.timers[span.timer as usize];
        columns!(spans, |span|
            "time" => span.time,
            "duration" => span.duration,
            "pid" => span.pid,
            "tid" => span.tid,
            "context" => timer(span).context.as_deref(),
            "name" => &*timer(span).name,
            "depth" => i64::from(span.depth),
            "async" => span.is_async,
            "self" => span.own,
            "suspended" => span.suspended,
            "recursive" => span.is_recursive,
            "timer" => i64::from(span.timer))
    }

    /// With `is_replay`, the frames are not the logs' own, and only readings in one are kept.
    fn counters(&self, readings: &[Reading], is_replay: bool, work: &mut [Work]) -> Result<DataFrame> {
        let (mut described, mut rows) = (Vec::new(), Vec::new());
        for reading in readings {
            let end = reading.time.saturating_add(reading.duration.unwrap_or(0));
            let around = self.frame_at(reading.pid, reading.tid, end);
            let frame =
                reading.frame.as_ref().filter(|_| !is_replay).or(around.map(|frame| &self.frames[frame].id));
            if is_replay && frame.is_none() {
                continue;
            }
            let owner = reading.pid.zip(reading.context.clone()).filter(|_| !self.marks.is_empty());
            let marker = [owner, None].iter().find_map(|owner| first_from(self.marks.get(owner)?, end));
            for &(counter, value) in &reading.values {
                let name = &self.counters.get(counter as usize).ok_or_else(dangling)?.name;
                if let Some(frame) = around.filter(|_| name == "gl.gpu_time") {
                    *work[frame].gpu_time.get_or_insert(0.0) += value;
                }
                rows.push((described.len() as IdxSize, counter as IdxSize, value));
            }
            described.push((reading, frame, marker));
        }
        let intervals = columns!(described, |&(reading, frame, marker)|
            "time" => reading.time,
            "duration" => reading.duration,
            "frame" => frame.map(|frame| frame.0),
            "pid" => reading.pid,
            "context" => reading.context.as_deref(),
            "marker" => marker.map(String::as_str),
            "surface" => frame.and_then(|frame| frame.1.as_deref()))?;
        let names = columns!(self.counters, |counter|
            "name" => &*counter.name,
            "unit" => counter.unit.as_deref(),
            "kind" => if counter.is_level { "level" } else { "amount" })?;
        let pick = |table: DataFrame, row: fn(&(IdxSize, IdxSize, f64)) -> IdxSize| {
            table
                .take(&IdxCa::from_vec("row".into(), rows.iter().map(row).collect()))
                .map(DataFrame::into_columns)
                .checked()
        };
        let values = columns!(rows, |&(.., value)| "value" => Some(value).filter(|value| !value.is_nan()))?;
        let all = [pick(intervals, |row| row.0)?, pick(names, |row| row.1)?, values.into_columns()].concat();
        with_all_columns(&schema::COUNTERS, &DataFrame::new(rows.len(), all).checked()?)
    }

    fn calls(&self, calls: &[LiveCall], first: i64, work: &mut [Work]) -> Result<DataFrame> {
        let row = |(number, call): (i64, &'_ LiveCall)| {
            // A swap's frame ends just after its call does.
            let frame = self.frame_at(
                Some(call.pid.into()),
                Some(call.tid.into()),
                call.time.saturating_add(call.duration),
            );
            if let Some(frame) = frame {
                let (count, time) = work[frame].calls.get_or_insert_default();
                (*count, *time) = (
                    *count + 1,
                    time.saturating_add(
                        call.duration * i64::from(self.frames[frame].tid == Some(call.tid.into())),
                    ),
                );
            }
            Ok((
                number,
                *call,
                frame.map(|frame| self.frames[frame].id.0),
                self.functions.get(call.function as usize).ok_or_else(dangling)?,
            ))
        };
        let rows = (first..).zip(calls).map(row).collect::<Result<Vec<_>>>()?;
        let rows = columns!(rows, |&(number, call, frame, name)|
            "call" => number, "frame" => frame, "name" => &**name, "time" => call.time, "duration" => call.duration, "gl_thread" => i64::from(call.tid))?;
        with_all_columns(&schema::GL_CALLS, &rows)
    }

    fn frames(&self, work: &[Work]) -> Result<DataFrame> {
        let rows: Vec<_> = self.frames.iter().zip(work).collect();
        let rows = columns!(rows, |&(frame, work)|
            "frame" => frame.id.0,
            "pid" => frame.pid,
            "time" => frame.time,
            "duration" => frame.duration,
            "source" => &*frame.source,
            "surface" => frame.id.1.as_deref(),
            "calls" => work.calls.map(|(count, _)| count),
            "unattributed" => frame.duration.zip(work.calls).map(|(duration, (_, time))| duration.saturating_sub(time)),
            "gpu_duration" => work.gpu_time.filter(|time| !time.is_nan()).map(|time| time as i64))?;
        with_all_columns(&schema::FRAMES, &rows)
    }
}

/// Passes the tables to `sink` a batch at a time, and gives what was lost. With `frames`, those
/// stand in for the logs' own, and there is no table of them.
pub fn write(logs: Logs<'_>, frames: Option<&[RenderedFrame]>, sink: Sink<'_>) -> Result<Diagnostics> {
    let index = Index::of(logs, frames)?;
    let (mut work, mut calls) = (vec![Work::default(); index.frames.len()], 0);
    logs(&mut |log| {
        log.spans.chunks(BATCH).try_for_each(|spans| sink(&schema::SPANS, index.spans(spans)?))?;
        for readings in log.readings.chunks(BATCH / 16) {
            sink(&schema::COUNTERS, index.counters(readings, frames.is_some(), &mut work)?)?;
        }
        let mut in_order = log.calls.clone();
        in_order.sort_by_key(|call| call.time);
        for batch in in_order.chunks(BATCH) {
            sink(&schema::GL_CALLS, index.calls(batch, calls, &mut work)?)?;
            calls += batch.len() as i64;
        }
        Ok(())
    })?;
    if frames.is_none() && !index.frames.is_empty() {
        sink(&schema::FRAMES, index.frames(&work)?)?;
    }
    if !index.tree.timers.is_empty() {
        sink(&schema::TIMERS, index.tree.table(|index| index as i64)?)?;
    }
    let mut diagnostics = index.diagnostics;
    let message = "timers had no whole run inside the recording, so their times are null";
    diagnostics.add("unfinished-timers", index.tree.unfinished() as u64, message);
    Ok(diagnostics)
}

/// The same into memory, added to `tables` and `diagnostics`.
pub fn hold(
    logs: Logs<'_>,
    frames: Option<&[RenderedFrame]>,
    tables: &mut Tables,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let mut held: Vec<(&Table, DataFrame)> = Vec::new();
    let mut keep =
        |table: &'static Table, rows| match held.iter_mut().find(|(known, _)| known.name == table.name) {
            Some((_, all)) => all.vstack_mut_owned(rows).map(drop).checked(),
            None => {
                held.push((table, rows));
                Ok(())
            }
        };
    diagnostics.merge(&write(logs, frames, &mut keep)?);
    tables.extend(held.into_iter().map(|(table, rows)| (table, rows.lazy())));
    Ok(())
}
