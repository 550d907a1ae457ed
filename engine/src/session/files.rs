//! Sessions of other tools' files, which are held in memory.

use super::store::Store;
use super::{Session, columns, folder, save};
use crate::query::run::Checked;
use crate::query::{looked_up_in, named};
use polars::prelude::*;
use rprof_collectors::gl::{self, CaptureOptions};
use rprof_collectors::import::{self, Imported, NO_TIME};
use rprof_model::{Info, OFF_CPU, Profile, Result, Sample, schema};
use std::path::Path;

/// The stored columns of `samples`. A row is held as a few small numbers, and widened when a query asks.
fn samples(samples: Vec<Sample>, counts: Vec<Option<i64>>, profile: &Profile) -> Result<LazyFrame> {
    let ids = |name: &str, id: fn(&Sample) -> u32| {
        UInt32Chunked::from_vec(name.into(), samples.iter().map(id).collect()).into_column()
    };
    let nullable = |name: &str, value: &dyn Fn(&Sample) -> Option<i64>| match samples
        .iter()
        .all(|sample| value(sample).is_none())
    {
        true => Column::full_null(name.into(), samples.len(), &DataType::Int64),
        false => samples.iter().map(value).collect::<Int64Chunked>().with_name(name.into()).into_column(),
    };
    let held = vec![
        nullable("time", &|sample| Some(sample.time).filter(|&time| time != NO_TIME)),
        nullable("cpu", &|sample| sample.cpu.map(i64::from)),
        Int64Chunked::from_vec("weight".into(), samples.iter().map(|sample| sample.weight).collect())
            .into_column(),
        if counts.is_empty() {
            Column::new_scalar("count".into(), Scalar::from(1i64), samples.len())
        } else {
            Column::new("count".into(), counts)
        },
        ids("stack", |sample| sample.stack),
        ids("task", |sample| sample.task),
        ids("event", |sample| sample.event.into()),
    ];
    let tasks = columns::of_tasks(&profile.tasks)?;
    let events =
        Column::new("event".into(), profile.events.iter().map(|event| &*event.name).collect::<Vec<_>>());
    let column = |column: &schema::Column| match column.name {
        "pid" | "tid" => looked_up_in("task", tasks[column.name].clone()),
        "event" => looked_up_in("event", events.clone()),
        "duration" if profile.events.iter().any(|event| event.name == OFF_CPU) => {
            let is_wait = looked_up_in("event", events.clone()).eq(lit(OFF_CPU));
            when(is_wait).then(named("weight")).otherwise(lit(NULL)).alias("duration")
        }
        "state" | "duration" => lit(NULL).cast(columns::data_type(column.kind)).alias(column.name),
        other => named(other).cast(DataType::Int64),
    };
    Ok(DataFrame::new(samples.len(), held)
        .checked()?
        .lazy()
        .select(schema::SAMPLES.stored().map(column).collect::<Vec<_>>()))
}

impl Session {
    /// Opens a file of another tool. `binary` is the program that a `gmon.out` is of.
    pub fn import(path: &Path, binary: Option<&Path>) -> Result<Self> {
        Self::of_file(path, import::import(path, binary)?)
    }

    pub(crate) fn of_file(path: &Path, imported: Imported) -> Result<Self> {
        let Imported { mut info, mut profile, symbols, samples: rows, counts, edges, gl, log } = imported;
        let is_trace = info.format.as_deref() == Some(import::TRACE);
        info.trace =
            std::path::absolute(path).ok().filter(|_| is_trace).map(|path| path.display().to_string());
        let mut tables = gl.map_or(Ok(Vec::new()), |log| crate::gl::tables::of(&log, None, None))?;
        let mut diagnostics = std::mem::take(&mut profile.diagnostics);
        crate::instruments::tables::hold(&|visit| visit(&log), None, &mut tables, &mut diagnostics)?;

        let (mut by_event, mut by_stack) = (vec![0; profile.events.len()], vec![0; profile.stacks.len()]);
        for (index, sample) in rows.iter().enumerate() {
            let count = counts.get(index).copied().flatten().unwrap_or(1);
            by_event[usize::from(sample.event)] += count;
            by_stack[sample.stack as usize] += count;
        }
        save::count_missing_symbols(&mut diagnostics, &profile, &symbols, &by_stack);
        tables.push((&schema::SAMPLES, samples(rows, counts, &profile)?));
        let events = profile.events.iter().cloned().zip(by_event).collect();
        Ok(Self::of(Store::holding(path, info, tables).with_contents(
            profile,
            symbols,
            events,
            edges,
            diagnostics,
        )))
    }

    /// Traces a program into `out`, or by default into a new file under `./rprof_data`.
    pub fn trace(
        options: &CaptureOptions,
        out: Option<&Path>,
        report: &mut dyn FnMut(String),
    ) -> Result<Self> {
        rprof_model::interrupt::check_before_starting()?;
        let by_default =
            || folder::default_paths(&options.command.program(), ".trace").find(|path| !path.exists());
        let path = out.map(Into::into).or_else(by_default).unwrap_or_default();
        let info = Info { command: Some(options.command.quoted()), ..Info::default() };
        Self::of_file(
            &path,
            Imported { info, ..gl::capture(options, &path, report)?.log.into() }.finished(import::TRACE)?,
        )
    }
}
