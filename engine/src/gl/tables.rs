//! A log of GL calls as the `gl_calls` and `frames` tables.

use crate::query::run::Checked;
use crate::query::{columns, looked_up_in, named};
use polars::prelude::*;
use rprof_model::gl::{Figures, GlCall, GlLog, Invocation, Times};
use rprof_model::schema::{self, Table};
use rprof_model::{Result, error};
use std::ops::Range;

/// Tables by their declarations, each with its stored columns.
pub type Tables = Vec<(&'static Table, LazyFrame)>;

fn figures(name: &str, figures: &Figures, rows: &Range<usize>) -> Column {
    match figures.is_empty() {
        true => Column::new_scalar(name.into(), Scalar::null(DataType::Int64), rows.len()),
        false => rows
            .clone()
            .map(|row| figures.get(row))
            .collect::<Int64Chunked>()
            .with_name(name.into())
            .into_column(),
    }
}

fn times(times: &Times, rows: &Range<usize>) -> Vec<Column> {
    let [least, median, most] = &times.spread;
    let all = [
        ("time", &times.start),
        ("duration", &times.duration),
        ("duration_min", least),
        ("duration_median", median),
        ("duration_max", most),
    ];
    all.map(|(name, values)| figures(name, values, rows)).into()
}

/// A row for each invocation.
fn said(all: &[Invocation]) -> Result<DataFrame> {
    // Most are null throughout, and then take no room.
    let unless_null = |name: &str, kind, is_null: bool, make: &dyn Fn() -> Column| match is_null {
        true => Column::new_scalar(name.into(), Scalar::null(kind), all.len()),
        false => make().with_name(name.into()),
    };
    let text = |name, of: fn(&Invocation) -> Option<&str>| {
        unless_null(name, DataType::String, all.iter().all(|call| of(call).is_none()), &|| {
            all.iter().map(of).collect::<StringChunked>().into_column()
        })
    };
    let number = |name, of: fn(&Invocation) -> Option<i64>| {
        unless_null(name, DataType::Int64, all.iter().all(|call| of(call).is_none()), &|| {
            all.iter().map(of).collect::<Int64Chunked>().into_column()
        })
    };
    let columns = vec![
        text("name", |call| Some(&call.name)),
        text("args", |call| call.args.as_deref()),
        text("result", |call| call.result.as_deref()),
        text("note", |call| call.note),
        number("program", |call| call.program.map(i64::from)),
        number("bytes", |call| call.data.map(|(bytes, _)| bytes as i64)),
        number("digest", |call| call.data?.1.map(i64::from)),
        number("gl_thread", |call| call.thread.map(i64::from)),
    ];
    DataFrame::new(all.len(), columns).checked()
}

fn calls(log: &GlLog, frames: &Range<usize>, rows: &Range<usize>) -> Result<DataFrame> {
    let mut in_frames = Vec::with_capacity(rows.len());
    frames.clone().for_each(|frame| in_frames.resize(log.frames[frame].end - rows.start, frame as u32));
    let mut frame = UInt32Chunked::from_vec("frame".into(), in_frames);
    frame.append(&UInt32Chunked::full_null("frame".into(), rows.len() - frame.len())).checked()?;
    let ids = |name: &str, id: fn(&GlCall) -> u32| {
        UInt32Chunked::from_vec(name.into(), log.calls[rows.clone()].iter().map(id).collect()).into_column()
    };
    let mut all = vec![ids("call", |call| call.number), ids("said", |call| call.invocation)];
    let Times { gpu_start, gpu_duration, pixels, .. } = &log.call_times;
    all.extend(
        [("gpu_time", gpu_start), ("gpu_duration", gpu_duration), ("pixels", pixels)]
            .map(|(name, values)| figures(name, values, rows)),
    );
    all.extend(times(&log.call_times, rows).into_iter().chain([frame.into_column()]));
    DataFrame::new(rows.len(), all).checked()
}

/// What a call says is looked up when a query asks for it, so that a row is only a few numbers.
fn joined(calls: DataFrame, said: &DataFrame) -> LazyFrame {
    let column = |column: &schema::Column| match said.column(column.name) {
        Ok(values) => looked_up_in("said", values.clone()),
        Err(_) => named(column.name).cast(DataType::Int64),
    };
    calls.lazy().select(schema::GL_CALLS.stored().map(column).collect::<Vec<_>>())
}

fn frames(log: &GlLog, rows: &Range<usize>, pid: Option<i32>) -> Result<LazyFrame> {
    let sum = |frame: usize, figures: &Figures| {
        log.calls_of(frame).filter_map(|call| figures.get(call)).reduce(i64::saturating_add)
    };
    let unattributed = |frame: usize| {
        Some(
            log.frame_times
                .duration
                .get(frame)?
                .saturating_sub(sum(frame, &log.call_times.duration).unwrap_or(0)),
        )
    };
    let numbers: Vec<_> = rows.clone().collect();
    let table = columns!(numbers, |&frame|
        "frame" => frame as i64,
        "pid" => pid.map(i64::from),
        "source" => "swap",
        "surface" => log.frames[frame].surface.as_deref(),
        "calls" => log.calls_of(frame).len() as i64,
        "unattributed" => unattributed(frame),
        "gpu_duration" => sum(frame, &log.call_times.gpu_duration))?;
    let table = table.hstack(&times(&log.frame_times, rows)).checked()?;
    Ok(table.select(schema::FRAMES.stored().map(|column| column.name)).checked()?.lazy())
}

/// The tables of some frames, or of the whole log. `pid` is the process that made the calls.
pub fn of(log: &GlLog, wanted: Option<&Range<usize>>, pid: Option<i32>) -> Result<Tables> {
    let kept = wanted.map_or(0..log.frames.len(), |wanted| wanted.start..wanted.end.min(log.frames.len()));
    let rows = match wanted {
        None => 0..log.calls.len(),
        Some(_) if kept.is_empty() => return Err(error!("no frame is in that range")),
        Some(_) => log.calls_of(kept.start).start..log.calls_of(kept.end - 1).end,
    };
    let (said, (calls, frames)) =
        rayon::join(|| said(&log.invocations), || (calls(log, &kept, &rows), frames(log, &kept, pid)));
    Ok(vec![(&schema::GL_CALLS, joined(calls?, &said?)), (&schema::FRAMES, frames?)])
}
