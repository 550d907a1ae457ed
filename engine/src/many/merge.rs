//! Adds up the stacks of many sessions in one, which every verb then works on.

use super::Sessions;
use crate::Session;
use crate::query::named;
use crate::query::run::{self, Checked};
use crate::session::Reader;
use foldhash::HashMap;
use polars::prelude::*;
use rprof_collectors::import::text::Decimal;
use rprof_collectors::import::{Builder, Stamp};
use rprof_model::{EventId, Frame, Location, LocationId, Result, StackId, Task, TaskId, error, interrupt};
use std::path::Path;

/// An event, a task, a stack, and the decimals of the weight.
type Row = (EventId, TaskId, StackId, u8);

#[derive(Default)]
struct Merger {
    builder: Builder,
    locations: HashMap<(Option<u32>, Vec<Frame>), LocationId>,
    /// The weight, and the count if it is known.
    sums: PlIndexMap<Row, (i64, Option<i64>)>,
}

impl Merger {
    fn event(&mut self, name: &str, unit: &str) -> Result<EventId> {
        let id = self.builder.event(name, unit)?;
        match &self.builder.out.profile.events[usize::from(id)].unit {
            known if known == unit => Ok(id),
            known => Err(error!("event '{name}' is in {known} in one session, and in {unit} in another")),
        }
    }

    /// Ids mean nothing from one run to the next, so a thread is known by its names.
    fn task(&mut self, process: &str, thread: &str) -> TaskId {
        self.builder.task(Task { process: process.into(), thread: thread.into(), ..Task::default() })
    }

    fn count(&mut self, key: Row, weight: Option<i64>, count: Option<i64>) {
        let sum = self.sums.entry(key).or_insert((0, Some(0)));
        *sum =
            (sum.0.saturating_add(weight.unwrap_or(0)), sum.1.zip(count).map(|(a, b)| a.saturating_add(b)));
    }

    fn add(&mut self, session: &Session) -> Result<()> {
        session.require_stacks("merge it")?;
        let (profile, symbols) = (session.profile()?, session.symbols()?);
        let mut locations = Vec::new();
        for (location, frames) in profile.locations.iter().zip(symbols.iter()) {
            let module = match *location {
                Location::Code { module, .. } => {
                    Some(self.builder.module(&profile.modules[module as usize].name))
                }
                Location::Marker(_) => None,
            };
            let new = || self.builder.location(module, 0, frames.iter().cloned());
            locations.push(*self.locations.entry((module, frames.into())).or_insert_with(new));
        }
        let stacks = profile
            .stacks
            .inherit(None, |parent, location| Some(self.builder.child(parent, locations[location as usize])));
        let tasks: Vec<_> = profile.tasks.iter().map(|task| self.task(&task.process, &task.thread)).collect();
        let events = profile
            .events
            .iter()
            .map(|event| Ok((&*event.name, self.event(&event.name, &event.unit)?)))
            .collect::<Result<HashMap<_, _>>>()?;
        let count = when(named("count").null_count().eq(0)).then(named("count").sum()).otherwise(lit(NULL));
        let sums = run::collect(
            session
                .samples()?
                .group_by(["event", "task", "stack"].map(named))
                .agg([named("weight").sum(), count.alias("count")]),
        )?;
        let rows = Reader(&sums);
        let (task, stack, weight, count) = (
            rows.integers("task")?,
            rows.integers("stack")?,
            rows.integers("weight")?,
            rows.integers("count")?,
        );
        for (row, event) in rows.texts("event")?.into_iter().enumerate() {
            let key = || {
                Some((
                    *events.get(event?)?,
                    *tasks.get(task[row]? as usize)?,
                    (*stacks.get(stack[row]? as usize)?)?,
                    session.info().decimals,
                ))
            };
            self.count(key().ok_or_else(|| session.dangling())?, weight[row], count[row]);
        }
        self.builder.out.profile.diagnostics.merge(session.diagnostics()?);
        Ok(())
    }

    fn finish(mut self, sessions: usize) -> Result<Session> {
        for ((event, task, stack, decimals), (weight, count)) in self.sums {
            let stamp = Stamp { task, ..self.builder.stamp(event) };
            self.builder.sample(
                stamp,
                stack,
                Decimal::from(weight).shifted(-i32::from(decimals)).unwrap_or_default(),
                count,
            )?;
        }
        let name = format!("{sessions} merged session{}", if sessions == 1 { "" } else { "s" });
        self.builder.out.info.command = Some(name.clone());
        Session::of_file(Path::new(&name), self.builder.out.finished("merged")?)
    }
}

pub fn merge(sessions: &[Session]) -> Result<Session> {
    let mut merger = Merger::default();
    for session in sessions {
        interrupt::check()?;
        merger.add(&session.uncached()).map_err(|error| error.within(session.path().display()))?;
    }
    merger.finish(sessions.len())
}

/// The adding up is one query, so that only distinct stacks come back from a cluster.
pub fn of_dataset(dataset: &Sessions) -> Result<Session> {
    let query = "select event, unit, process, thread, stack, stack_modules, sum(weight) as weight, sum(count) as count from samples \
                 group by event, unit, process, thread, stack, stack_modules";
    let (sums, mut merger) = (dataset.sql(query, &[])?, Merger::default());
    let sums = sums.collect()?;
    let rows = Reader(sums);
    let [event, unit, process, thread] =
        [rows.texts("event")?, rows.texts("unit")?, rows.texts("process")?, rows.texts("thread")?];
    let (weight, count) = (rows.integers("weight")?, rows.integers("count")?);
    let lists = |name| sums.column(name).and_then(Column::list).checked();
    let (stacks, modules) = (lists("stack")?, lists("stack_modules")?);
    for row in 0..sums.height() {
        interrupt::check()?;
        let [unit, process, thread] = [&unit, &process, &thread].map(|texts| texts[row].unwrap_or_default());
        let (Some(event), Some(symbols), Some(modules)) =
            (event[row], stacks.get_as_series(row), modules.get_as_series(row))
        else {
            return Err(error!("the dataset is damaged: a sample has no event or no stack"));
        };
        let frames = symbols.str().checked()?.iter().zip(modules.str().checked()?.iter());
        let mut frames: Vec<_> = frames
            .map(|(symbol, module)| merger.builder.function(symbol.unwrap_or_default(), module, None, None))
            .collect();
        frames.reverse();
        let key =
            (merger.event(event, unit)?, merger.task(process, thread), merger.builder.stack(&frames), 0);
        merger.count(key, weight[row], count[row]);
    }
    // Each query starts Spark anew, so this one counts the sessions too.
    let query = "select kind, sum(count) as count, message from diagnostics group by kind, message \
                 union all select '' as kind, cast(count(*) as bigint) as count, '' as message from sessions";
    let (counted, diagnostics): (Vec<_>, _) = Reader(dataset.sql(query, &[])?.collect()?)
        .diagnostics()?
        .0
        .into_iter()
        .partition(|row| row.kind.is_empty());
    merger.builder.out.profile.diagnostics.0 = diagnostics;
    merger.finish(counted.first().map_or(0, |row| row.count as usize))
}
