//! The verbs that take two dataframes.

use super::intervals::{Innermost, TimeSet};
use super::run::{self, Checked};
use super::{Dataframe, named};
use polars::prelude::*;
use rprof_model::{Error, Result, error};
use std::ops::Range;

/// What a column of the right table is called after, when the left has one of its name.
const SUFFIX: &str = "_right";
/// Columns whose numbers mean nothing outside their session.
pub const SESSION_IDS: [&str; 6] = ["stack", "parent", "location", "module_id", "task", "timer"];

/// How to join by equal keys.
#[derive(Clone, Debug)]
pub struct Join {
    /// The key columns on the left.
    pub left_on: Vec<String>,
    /// Those on the right.
    pub right_on: Vec<String>,
    /// `inner`, `left`, `right`, `full`, `semi`, `anti` or `cross`.
    pub how: String,
}

/// How to join by the nearest key.
#[derive(Clone, Debug)]
pub struct AsOf {
    /// The column to compare.
    pub on: String,
    /// Columns that have to be equal.
    pub by: Vec<String>,
    /// `backward`, `forward` or `nearest`.
    pub strategy: String,
    /// The furthest that a match may be.
    pub tolerance: Option<f64>,
}

fn choose<T: Clone>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| choice.clone());
    chosen.ok_or_else(|| Error::unknown(what, name, choices.iter().map(|(known, _)| known)))
}

/// A column of nanoseconds, which a user's table may hold as floats.
fn nanoseconds(name: &str) -> Expr {
    named(name).cast(DataType::Int64)
}

/// A column of `kind`, worked out from each row's time.
fn by_time(
    kind: DataType,
    compute: impl Fn(&Int64Chunked) -> PolarsResult<Column> + Send + Sync + 'static,
) -> Expr {
    nanoseconds("time").map(
        move |times| compute(times.i64()?),
        move |_, field| Ok(Field::new(field.name.clone(), kind.clone())),
    )
}

/// Whether each row's time is in a set. A row with no time is in none.
pub(crate) fn time_is_in(set: Arc<TimeSet>) -> Expr {
    by_time(DataType::Boolean, move |times| {
        let inside: BooleanChunked = times
            .iter()
            .map(|time| time.is_some_and(|time| set.contains(time)))
            .collect_ca(times.name().clone());
        Ok(inside.into_column())
    })
}

impl Dataframe {
    fn require_time(&self, name: &str) -> Result<()> {
        match self.schema.get(name) {
            Some(kind) if kind.is_primitive_numeric() || kind.is_null() => Ok(()),
            Some(_) => Err(error!("column '{name}' must hold nanoseconds")),
            None => Err(error!("the table has no '{name}' column")
                .help("intervals have `time` and `duration`, and rows have `time`")),
        }
    }

    /// Each row that has a time and a duration, with its number.
    fn intervals(&self) -> Result<Vec<(u32, Range<i64>)>> {
        self.require_time("time").and(self.require_time("duration"))?;
        let table = run::collect(self.lazy().select([nanoseconds("time"), nanoseconds("duration")]))?;
        let [times, durations] = [0, 1].map(|index| table.columns()[index].i64().checked());
        let interval = |(row, (time, duration)): (u32, (Option<i64>, Option<i64>))| match (time?, duration?) {
            (_, duration @ ..0) => {
                Some(Err(error!("interval {} has a negative duration: {duration}", row + 1)))
            }
            (time, duration) => Some(Ok((row, time..time.saturating_add(duration)))),
        };
        (0..).zip(times?.iter().zip(durations?.iter())).filter_map(interval).collect()
    }

    /// The times that its rows cover, or with `inside` false all others.
    pub(crate) fn time_set(&self, inside: bool) -> Result<TimeSet> {
        let set = TimeSet::new(self.intervals()?.into_iter().map(|(_, interval)| interval));
        Ok(if inside { set } else { set.complement() })
    }

    /// The rows whose time is inside any of the intervals, or with `inside` false in none.
    pub fn within(&self, intervals: &Self, inside: bool) -> Result<Self> {
        self.require_time("time")?;
        self.then_picking(self.lazy().filter(time_is_in(intervals.time_set(inside)?.into())))
    }

    /// With the columns of the innermost interval that each row's time is in, or nulls.
    pub fn during(&self, intervals: &Self) -> Result<Self> {
        self.require_time("time")?;
        // Collecting comes first, so that the row numbers are of this very table.
        let table = intervals.collect()?;
        let innermost = Arc::new(Innermost::new(intervals.intervals()?));
        let column = |values: &Column| {
            let (innermost, name) = (Arc::clone(&innermost), self.free_name(values.name()));
            let values = values.as_materialized_series().rechunk();
            by_time(values.dtype().clone(), move |times| {
                let rows: IdxCa =
                    times.iter().map(|time| innermost.at(time?)).collect_ca(times.name().clone());
                values.take(&rows).map(Column::from)
            })
            .alias(name)
        };
        let plan = self.lazy().with_columns(table.columns().iter().map(column).collect::<Vec<_>>());
        Ok(Self { is_scan: self.is_scan, ..self.joined(intervals, plan)? })
    }

    fn free_name(&self, name: &str) -> String {
        if self.schema.contains(name) { self.free_name(&format!("{name}{SUFFIX}")) } else { name.into() }
    }

    fn joined(&self, other: &Self, plan: LazyFrame) -> Result<Self> {
        let mut next = self.then(plan)?;
        for name in other.schema.iter_names() {
            next.units.set(&self.free_name(name), other.units.get(name));
        }
        next.origin = self.origin.or(other.origin);
        Ok(next)
    }

    /// Both tables, with each pair of keys in one type.
    fn matching(&self, other: &Self, keys: &[(&String, &String)]) -> Result<(LazyFrame, LazyFrame)> {
        let (mut left, mut right) = (self.lazy(), other.lazy());
        for &(ours, theirs) in keys {
            if SESSION_IDS.contains(&ours.as_str())
                && self.origin.zip(other.origin).is_some_and(|(a, b)| a != b)
            {
                return Err(error!("'{ours}' numbers from two sessions cannot be compared")
                    .help("join on symbol and module instead"));
            }
            let (a, b) = (self.require(ours)?, other.require(theirs)?);
            if a != b && a.is_primitive_numeric() && b.is_primitive_numeric() {
                let common =
                    if a.is_integer() && b.is_integer() { DataType::Int64 } else { DataType::Float64 };
                left = left.with_column(named(ours).cast(common.clone()));
                right = right.with_column(named(theirs).cast(common));
            }
        }
        Ok((left, right))
    }

    /// Joins by equal keys, in the order of this table's rows.
    pub fn join(&self, other: &Self, join: &Join) -> Result<Self> {
        use JoinType::*;
        let kinds = [
            ("inner", Inner),
            ("left", Left),
            ("right", Right),
            ("full", Full),
            ("semi", Semi),
            ("anti", Anti),
            ("cross", Cross),
        ];
        let how = choose("kind of join", &join.how, &kinds)?;
        if join.left_on.len() != join.right_on.len() || join.left_on.is_empty() != (how == Cross) {
            return Err(error!("a join needs the same number of keys on each side")
                .help("as in a:join(b, \"symbol\")"));
        }
        let (left, right) =
            self.matching(other, &join.left_on.iter().zip(&join.right_on).collect::<Vec<_>>())?;
        let keys = |names: &[String]| names.iter().map(|name| named(name)).collect::<Vec<_>>();
        let coalesce = if how == Full { JoinCoalesce::CoalesceColumns } else { JoinCoalesce::JoinSpecific };
        let arguments =
            JoinArgs { coalesce, maintain_order: MaintainOrderJoin::LeftRight, ..JoinArgs::new(how) };
        self.joined(other, left.join(right, keys(&join.left_on), keys(&join.right_on), arguments))
    }

    /// Gives each row the other table's row with the nearest key. The result is in key order.
    pub fn join_asof(&self, other: &Self, join: &AsOf) -> Result<Self> {
        use AsofStrategy::*;
        let strategy = choose(
            "strategy",
            &join.strategy,
            &[("backward", Backward), ("forward", Forward), ("nearest", Nearest)],
        )?;
        let keys: Vec<_> = join.by.iter().chain([&join.on]).map(|key| (key, key)).collect();
        let (left, right) = self.matching(other, &keys)?;
        let by = Some(join.by.iter().map(PlSmallStr::from).collect::<Vec<_>>()).filter(|by| !by.is_empty());
        let is_whole = self.require(&join.on)?.is_integer() && other.require(&join.on)?.is_integer();
        let options = AsOfOptions {
            strategy,
            tolerance: join
                .tolerance
                .map(|tolerance| if is_whole { Scalar::from(tolerance as i64) } else { tolerance.into() }),
            tolerance_str: None,
            left_by: by.clone(),
            right_by: by,
            allow_eq: true,
            check_sortedness: false,
        };
        let key = || [named(&join.on)];
        let sorted =
            |plan: LazyFrame| plan.sort_by_exprs(key(), SortMultipleOptions::new().with_maintain_order(true));
        self.joined(
            other,
            sorted(left).join(sorted(right), key(), key(), JoinArgs::new(JoinType::AsOf(options.into()))),
        )
    }
}
