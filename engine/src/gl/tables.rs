//! A log of GL calls as the `gl_calls` and `frames` tables.

use crate::query::run::Checked;
use crate::query::{columns, named};
use polars::prelude::*;
use rprof_model::gl::{Figures, GlLog, Times};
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

/// What a call says is looked up when a query asks for it, so that a row is only two numbers.
fn calls(log: &GlLog, frames: &Range<usize>, rows: &Range<usize>) -> Result<LazyFrame> {
    let said = columns!(log.invocations, |call|
        "name" => &*call.name,
        "args" => call.args.as_deref(),
        "result" => call.result.as_deref(),
        "program" => call.program.map(i64::from),
        "bytes" => call.data.map(|(bytes, _)| bytes as i64),
        "digest" => call.data.and_then(|(_, digest)| digest).map(i64::from),
        "gl_thread" => call.thread.map(i64::from),
        "note" => call.note)?;
    let in_frames = frames.clone().flat_map(|frame| log.calls_of(frame).map(move |_| Some(frame as i64)));
    let frame: Int64Chunked =
        in_frames.chain(std::iter::repeat(None)).take(rows.len()).collect_ca("frame".into());
    let mut all = columns!(log.calls[rows.clone()], |call| "call" => i64::from(call.number), "said" => call.invocation)?.into_columns();
    let Times { gpu_start, gpu_duration, pixels, .. } = &log.call_times;
    all.extend(
        [("gpu_time", gpu_start), ("gpu_duration", gpu_duration), ("pixels", pixels)]
            .map(|(name, values)| figures(name, values, rows)),
    );
    all.extend(times(&log.call_times, rows).into_iter().chain([frame.into_column()]));
    let column = |column: &schema::Column| {
        let Ok(values) = said.column(column.name).cloned() else { return named(column.name) };
        let field = values.field().into_owned();
        named("said")
            .map(move |ids| values.take(ids.u32()?), move |_, _| Ok(field.clone()))
            .alias(column.name)
    };
    Ok(DataFrame::new(rows.len(), all)
        .checked()?
        .lazy()
        .select(schema::GL_CALLS.stored().map(column).collect::<Vec<_>>()))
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
    Ok(vec![(&schema::GL_CALLS, calls(log, &kept, &rows)?), (&schema::FRAMES, frames(log, &kept, pid)?)])
}
