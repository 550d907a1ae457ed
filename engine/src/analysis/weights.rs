//! The weight of each stack, for one event.

use crate::Session;
use crate::query::run::{self, Checked};
use crate::query::{columns, named};
use polars::prelude::*;
use rprof_model::schema::THREADS;
use rprof_model::{Error, OFF_CPU, Result, StackId, Unit, error};

/// CPU time and waits together.
pub const WALL: &str = "wall";
/// What `by` can name of a frame.
pub const FRAME_KEYS: [&str; 4] = ["symbol", "module", "file", "line"];
/// What `by` can name of a sample.
const SAMPLE_KEYS: [&str; 7] = ["process", "pid", "thread", "tid", "cpu", "state", "labels"];

/// Which samples to look at, and how to tell frames apart.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// An event's name, or `wall`. None for the CPU event with most samples.
    pub event: Option<String>,
    /// Columns of `samples` to keep apart. None for each verb's default.
    pub by: Option<Vec<String>>,
    /// Whether inlined functions count as functions.
    pub inline: bool,
}

impl View {
    pub(crate) fn is_wall(&self) -> bool {
        self.event.as_deref() == Some(WALL)
    }

    /// The keys asked for, with those of the default where none are.
    pub(crate) fn keys(&self, default: &[&'static str]) -> Result<Vec<&'static str>> {
        let known = || FRAME_KEYS.into_iter().chain(SAMPLE_KEYS);
        let key = |name: &String| {
            known().find(|key| key == name).ok_or_else(|| Error::unknown("key for `by`", name, known()))
        };
        let mut keys: Vec<_> =
            self.by.as_ref().map_or(Ok(default.into()), |by| by.iter().map(key).collect())?;
        let mut seen = Vec::new();
        keys.retain(|key| {
            !seen.contains(key) && {
                seen.push(*key);
                true
            }
        });
        Ok(keys)
    }
}

/// The samples of one stack in one group.
#[derive(Clone, Copy)]
pub struct StackWeight {
    pub group: u32,
    pub stack: StackId,
    pub weight: i64,
    /// The part of the weight that was spent off the CPU.
    pub waiting: i64,
}

pub struct Weights {
    pub event: String,
    pub unit: Unit,
    /// A row for each group, with its values of the sample keys.
    pub groups: DataFrame,
    /// In the order of their groups.
    pub stacks: Vec<StackWeight>,
}

impl Weights {
    /// A weight with all its digits, for another program.
    pub fn exactly(&self, weight: i64) -> String {
        crate::export::decimal(weight, if let Unit::Shifted(digits) = self.unit { digits } else { 0 })
    }
}

impl Session {
    /// The stored events that `view` means, and the name to show.
    pub(crate) fn choose_events(&self, view: &View) -> Result<(Vec<&rprof_model::Event>, String)> {
        let events = self.events()?;
        let busiest = |wanted: &dyn Fn(&rprof_model::Event) -> bool| {
            events
                .iter()
                .rev()
                .filter(|(event, _)| wanted(event))
                .max_by_key(|(_, samples)| samples)
                .map(|(event, _)| event)
        };
        let is_clock = |event: &rprof_model::Event| event.unit == "ns" && event.name != OFF_CPU;
        let waits = busiest(&|event| event.name == OFF_CPU);
        let chosen = match view.event.as_deref().or(self.info().default_event.as_deref()) {
            None => busiest(&|event| is_clock(event) || event.name.contains("cycles"))
                .or(busiest(&|event| event.name != OFF_CPU))
                .or(waits),
            Some(WALL | OFF_CPU) if waits.is_none() => {
                return Err(error!("this session has no waits").help("record with `wall = true`, or --wall"));
            }
            Some(WALL) => return Ok((busiest(&is_clock).into_iter().chain(waits).collect(), WALL.into())),
            Some(name) => {
                let known = events.iter().map(|(event, _)| &*event.name).chain(waits.map(|_| WALL));
                Some(
                    busiest(&|event| event.name == name)
                        .ok_or_else(|| Error::unknown("event", name, known))?,
                )
            }
        };
        let chosen = chosen.ok_or_else(|| {
            error!("this session has no samples").help("rprof.record and rprof.replay give one that has")
        })?;
        Ok((vec![chosen], chosen.name.clone()))
    }

    /// The samples of the events that `view` means.
    pub(crate) fn samples_of(&self, view: &View) -> Result<LazyFrame> {
        let (events, _) = self.choose_events(view)?;
        let test = events.iter().map(|event| named("event").eq(lit(&*event.name))).reduce(Expr::or);
        Ok(if events.len() < self.events()?.len() {
            self.samples()?.filter(test.unwrap_or(lit(false)))
        } else {
            self.samples()?
        })
    }

    /// Adds up `column` by stack, and by any sample keys among `keys`.
    pub(crate) fn weights(&self, view: &View, keys: &[&str], column: &'static str) -> Result<Weights> {
        let (events, event) = self.choose_events(view)?;
        let unit = match self.info().decimals {
            _ if column != "weight" => Unit::Count,
            0 => Unit::named(&events[0].unit).unwrap_or(Unit::Count),
            digits => Unit::Shifted(digits),
        };
        let samples = self.samples_of(view)?;
        let keys: Vec<&str> = keys.iter().copied().filter(|key| SAMPLE_KEYS.contains(key)).collect();
        let stack_count = self.profile()?.stacks.len();
        if keys.is_empty() && events.len() == 1 {
            let sums = self.sum_by(samples, "stack", column, stack_count)?;
            let row = |(stack, weight)| StackWeight {
                group: 0,
                stack,
                weight,
                waiting: if event == OFF_CPU { weight } else { 0 },
            };
            let stacks = (0..).zip(sums).filter(|(_, weight)| *weight != 0).map(row).collect();
            return Ok(Weights { event, unit, groups: DataFrame::empty_with_height(1), stacks });
        }
        let is_wait = match events.iter().any(|event| event.name == OFF_CPU) {
            true => named("duration").is_not_null(),
            false => lit(false),
        };
        let mut rows =
            samples.with_columns([named(column).fill_null(0).alias("weight"), is_wait.alias("is_wait")]);
        if keys.iter().all(|key| THREADS.has(key)) {
            rows = self.by_task(rows, &keys)?;
        }
        let (groups, stacks) = grouped(rows, keys.into_iter().map(named).collect())?;
        if stacks.iter().any(|row| row.stack as usize >= stack_count) {
            return Err(self.dangling());
        }
        Ok(Weights { event, unit, groups, stacks })
    }

    /// A row for each task and stack, with the task's `keys`. polars would hold every sample to group so many.
    fn by_task(&self, samples: LazyFrame, keys: &[&str]) -> Result<LazyFrame> {
        let ids = |name| named(name).fill_null(-1);
        let samples = samples.select([
            ids("task"),
            ids("stack"),
            named("weight"),
            named("is_wait").cast(DataType::Int64),
        ]);
        let sums = run::fold(samples, foldhash::HashMap::<_, i64>::default(), |sums, mut batch| {
            batch.rechunk_mut();
            let column =
                |index: usize| batch.columns()[index].i64().and_then(Int64Chunked::cont_slice).checked();
            let ([tasks, stacks], [weights, waits]) = ([column(0)?, column(1)?], [column(2)?, column(3)?]);
            for (row, &weight) in weights.iter().enumerate() {
                let sum = sums.entry((tasks[row], stacks[row], waits[row] != 0)).or_default();
                *sum = sum.saturating_add(weight);
            }
            Ok(())
        })?;
        let mut rows = columns!(sums, |(&(task, stack, is_wait), &weight)|
            "task" => task, "stack" => stack, "is_wait" => is_wait, "weight" => weight,
        )?;
        for key in keys {
            let values = self.look_up(key, &rows["task"]).checked()?;
            rows.with_column(values).checked()?;
        }
        Ok(rows.lazy())
    }
}

fn grouped(rows: LazyFrame, keys: Vec<Expr>) -> Result<(DataFrame, Vec<StackWeight>)> {
    let (key_count, by) = (keys.len(), [keys, vec![named("stack")]].concat());
    let waiting = named("weight") * named("is_wait").cast(DataType::Int64);
    let sums = rows.group_by(&by).agg([named("weight").sum(), waiting.sum().alias("waiting")]);
    let mut sums = run::collect(sums.sort_by_exprs(by, SortMultipleOptions::new()))?;
    let (keys, values) = sums.rechunk_mut().columns().split_at(key_count);
    let mut is_first = BooleanChunked::full("first".into(), false, values[0].len());
    for key in keys.iter().map(Column::as_materialized_series) {
        is_first = is_first | key.not_equal_missing(&key.shift(1)).checked()?;
    }
    let (mut firsts, mut stacks) = (Vec::<IdxSize>::new(), Vec::new());
    let numbers = values[0]
        .i64()
        .checked()?
        .iter()
        .zip(values[1].i64().checked()?.iter())
        .zip(values[2].i64().checked()?.iter());
    for ((row, is_first), ((stack, weight), waiting)) in (0..).zip(is_first.iter()).zip(numbers) {
        firsts.extend((row == 0 || is_first == Some(true)).then_some(row));
        let (group, stack) = (firsts.len() as u32 - 1, stack.map_or(StackId::MAX, |stack| stack as StackId));
        stacks.push(StackWeight { group, stack, weight: weight.unwrap_or(0), waiting: waiting.unwrap_or(0) });
    }
    let firsts = IdxCa::from_vec("first".into(), firsts);
    let groups = keys.iter().map(|key| key.take(&firsts)).collect::<PolarsResult<_>>().checked()?;
    Ok((DataFrame::new(firsts.len(), groups).checked()?, stacks))
}
