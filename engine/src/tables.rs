//! Dataframes of what the machine has, and of exact counts.

use crate::Dataframe;
use crate::query::{columns, run};
use polars::prelude::*;
use rprof_collectors::cpu::{Measure, Stat, available_events};
use rprof_collectors::doctor;
use rprof_collectors::process::Command;
use rprof_model::{Result, Unit, error};

/// The events that this machine has.
pub fn events() -> Result<Dataframe> {
    let events = available_events();
    let table =
        columns!(events, |event| "event" => &*event.name, "kind" => event.category, "unit" => event.unit)?;
    Ok(Dataframe::from(table).shown_whole())
}

/// What this machine allows and lacks.
pub fn doctor() -> Result<Dataframe> {
    let checks = doctor::examine();
    Ok(columns!(checks, |c| "name" => c.name, "ok" => c.is_ok, "detail" => &*c.detail, "fix" => c.fix.as_deref())?.into())
}

/// Runs a command `runs` times and counts `events`. `on_run` is told of each run as it starts.
/// The result has a row for each metric, or with `each_run` for each metric and run.
pub fn stat(
    command: &Command,
    events: &[String],
    runs: usize,
    each_run: bool,
    mut on_run: impl FnMut(usize),
) -> Result<Dataframe> {
    if runs == 0 {
        return Err(error!("the number of runs must be at least 1"));
    }
    let (stat, mut rows) = (Stat::new(events)?, Vec::<(i64, Measure)>::new());
    for run in 1..=runs {
        on_run(run);
        rows.extend(stat.run(command)?.into_iter().map(|measure| (run as i64, measure)));
    }
    let table = columns!(rows, |(run, measure)|
        "run" => *run, "metric" => &*measure.name, "unit" => measure.unit, "value" => measure.value,
        "counted_pct" => measure.counted_pct)?;
    let value = || col("value");
    let summary = table.clone().lazy().group_by_stable([col("metric"), col("unit")]).agg([
        value().mean().alias("mean"),
        value().std(1).alias("stddev"),
        (value().std(1) * lit(100.0) / value().mean()).fill_nan(lit(0.0)).alias("spread_pct"),
        value().min().alias("min"),
        value().median().alias("median"),
        value().max().alias("max"),
        value().count().cast(DataType::Int64).alias("runs"),
        col("counted_pct").min(),
    ]);
    let measured = ["value", "mean", "stddev", "min", "median", "max"].map(|name| (name, Unit::PerRow));
    Ok(Dataframe::from(if each_run { table } else { run::collect(summary)? }).with_units(measured))
}
